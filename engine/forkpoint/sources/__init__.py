"""The user's own stores, and how each kind is read."""
