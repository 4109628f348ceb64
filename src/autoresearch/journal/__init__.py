"""What a run records: its events, the state that they add up to, and its folder."""
