"""What OpenLineage events mean for jobs, runs and datasets."""
