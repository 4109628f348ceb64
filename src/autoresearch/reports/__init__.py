"""Everything that is shown about a run."""
