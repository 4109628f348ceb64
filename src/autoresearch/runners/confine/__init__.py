"""How a policy is enforced. `view` says what it grants, a mechanism translates that, and `supervisor` launches.

Paths are mostly strings here: hundreds are handled for every launch, and `pathlib` is slow.
"""
