"""The engine's process as the front sees it: which interpreter runs it, and how it starts and ends."""
