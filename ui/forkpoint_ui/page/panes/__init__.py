"""Panes turn the engine's records into HTML. They compute nothing of their own."""
