"""Bulk loads of structures, from CSV files or from Truedat's JSON."""
