"""Telling people and other systems about changes."""
