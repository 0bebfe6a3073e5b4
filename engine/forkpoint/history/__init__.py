"""Reading a thread: timeline, state, diff, search and blame."""
