"""The user's code: snapshots, trees, scratch copies, what an edit may change, and applying a result."""
