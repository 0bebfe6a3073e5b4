"""Trying today's code, or a playground variant, on the recorded tasks of many threads."""
