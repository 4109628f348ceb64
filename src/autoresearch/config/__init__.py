"""The settings of a run: their schema, and the layers that they come from."""
