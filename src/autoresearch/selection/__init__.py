"""Which edits stay: keep rules, effect estimates and the final measurement."""
