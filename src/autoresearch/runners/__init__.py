"""Ways to execute a task."""
