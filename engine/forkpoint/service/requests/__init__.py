"""The requests and their replies. These import only the standard library, so that any front can."""
