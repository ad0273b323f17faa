"""Loading a dbt project onto the tables of its warehouse."""
