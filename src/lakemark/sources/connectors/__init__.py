"""A module for each kind of source. The registry finds each one's `CONNECTORS`."""
