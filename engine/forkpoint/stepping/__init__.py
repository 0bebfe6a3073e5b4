"""Stepping through the user's code, with pdb or from an editor."""
