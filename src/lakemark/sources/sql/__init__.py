"""Tracing the columns of a query to those of the tables that it reads."""
