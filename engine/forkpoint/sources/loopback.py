"""This machine goes by several names, and a server on it is one source under all of them."""

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def spellings(host: str) -> tuple[str, ...]:
    """The names of the same host. The first is the one that a workspace knows it by."""
    return LOOPBACK if host.lower() in LOOPBACK else (host,)
