"""Ways to get an edit."""
