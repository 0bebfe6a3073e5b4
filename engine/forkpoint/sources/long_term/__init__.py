"""The app's long-term store: opening one read-only, and how each kind searches."""
