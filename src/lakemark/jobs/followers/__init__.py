"""Loops that follow the change log: the search index and webhooks."""
