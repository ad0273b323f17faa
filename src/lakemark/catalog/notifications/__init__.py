"""Telling other systems about changes."""
