"""Every action on a snapshot: edits, answers and runs."""
