"""Sealing and revealing passwords, and the keys that seal them."""
