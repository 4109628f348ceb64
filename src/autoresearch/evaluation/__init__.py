"""Running a task's stages on a tree, on this machine or a cluster."""
