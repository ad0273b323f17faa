"""Running searches for a caller, and the state of the index."""
