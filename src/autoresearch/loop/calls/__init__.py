"""One call to an agent: its copy of the project, its prompt, and the tools that need the run."""
