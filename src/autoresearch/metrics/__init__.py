"""Reading numbers from a command's output and files."""
