"""Changing many descriptions, tags, owners, terms and domains in one run."""
