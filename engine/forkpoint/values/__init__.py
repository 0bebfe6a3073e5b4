"""The values in a state: decoding, rebuilding and matching them."""
