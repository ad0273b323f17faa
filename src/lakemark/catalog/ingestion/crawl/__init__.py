"""Crawls: reading a registered database into the tree."""
