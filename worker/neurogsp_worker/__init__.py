"""Jobs and what they leave behind: the ledger, the Celery workers and the registry directory."""
