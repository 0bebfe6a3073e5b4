"""Suites: recorded tasks in one file, which are checked without their source."""
