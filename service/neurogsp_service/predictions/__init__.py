"""Posteriors for new subjects."""
