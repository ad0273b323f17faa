"""Who is calling, and what they may see and do. docs/reference/permissions.md has the rules."""
