"""Reports of jobs, and model cards."""
