"""How many tables are described, owned, checked, classified, stale and unused."""
