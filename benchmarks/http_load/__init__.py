"""What the serving benchmarks share: wrk, a trained server, and the peers."""
