"""The research loop: a pure planner, and an executor that journals what it does."""
