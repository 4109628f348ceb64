"""The proposer that needs no model: it tries other values for the constants in the code."""
