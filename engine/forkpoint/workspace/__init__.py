"""What Forkpoint keeps of its own, and what leaves it."""
