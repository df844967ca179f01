"""A worker: one supervisor, and a Celery consumer in each of its child processes.

Celery's own prefork pool cannot tell the ledger that a child died, nor stop one part without
revoking by broadcast. The supervisor does both, and renews leases whatever a child is computing.
"""
