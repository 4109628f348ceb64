"""Unattended research on code."""
