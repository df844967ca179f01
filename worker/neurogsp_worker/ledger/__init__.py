"""The SQL ledger: the truth about every job. The broker only wakes workers."""
