"""Writes Python for people to keep: the code behind an action, and regression tests."""
