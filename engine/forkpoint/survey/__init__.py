"""Sums up many threads from their index."""
