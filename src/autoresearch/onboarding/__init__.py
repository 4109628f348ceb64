"""First steps: a config for the user's own project, or a bundled example."""
