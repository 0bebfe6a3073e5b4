"""Loading a user's graph, and what can be learned from it without running it."""
