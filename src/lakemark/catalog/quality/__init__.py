"""What tells whether to trust a table: assertions, and timeseries such as profiles and usage."""
