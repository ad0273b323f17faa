"""The change log, and what is read from it or done to it: timelines, diffs, rollbacks, purges and dry runs."""
