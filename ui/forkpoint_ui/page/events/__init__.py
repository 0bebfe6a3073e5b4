"""What each click and key does to the session. Buttons name these functions in `markup.button`."""
