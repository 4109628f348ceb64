"""Confining commands. `access` says what a policy grants, a mechanism translates that, and `supervisor` launches.

Paths are mostly strings here: hundreds are handled for every launch, and `pathlib` is slow.
"""
