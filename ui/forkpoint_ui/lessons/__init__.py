"""Guided lessons, which are plain data files. The engine judges a learner's progress."""
