"""Systems, tables and columns: creating, describing, listing and showing them."""
