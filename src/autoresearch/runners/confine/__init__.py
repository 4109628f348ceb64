"""How a policy is enforced. `view` says what it grants, a mechanism translates that, and `supervisor` launches."""
