"""Forkpoint's page and command line."""
