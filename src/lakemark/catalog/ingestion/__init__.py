"""Bringing metadata in: CSV loads, crawls and OpenLineage events, and the jobs that track them."""
