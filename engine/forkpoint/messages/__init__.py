"""Reading and revising messages."""
