"""Decisions as pure code, with no I/O."""
