"""Self-contained HTML reports of results, and model cards."""
