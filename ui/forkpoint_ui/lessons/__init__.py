"""Guided lessons: plain data files, and a learner's progress through them."""
