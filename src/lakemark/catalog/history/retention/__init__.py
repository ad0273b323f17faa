"""Letting old runs and timeseries points expire."""
