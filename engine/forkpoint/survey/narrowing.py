"""Adds a filter to a search, and drops those that it makes needless, so that the search stays short."""

from forkpoint.index.filters import Search, Term, normal, quoted
from forkpoint.index.times import moment


def _is_implied(term: Term, name: str, value: str) -> bool:
    if term.is_negated or term.is_loose or term.name != name:
        return False
    if term.name in ("since", "until"):
        old, new = moment(",".join(term.values)), moment(value)
        return old is not None and new is not None and (old <= new if name == "since" else old >= new)
    return term.name == "sort" or term.has_wildcard or normal(value) in map(normal, term.values)


def narrowed(search: str, name: str, value: str) -> str:
    """The filter goes first, where nothing that the user left open can take it in."""
    parsed, added = Search(search), f"{name}:{quoted(value)}"
    rest, [new] = parsed.typed, Search(added).candidates()
    for term in reversed(parsed.candidates()):
        start, end = term.span
        if _is_implied(term, new.name, value):
            rest = rest[:start] + rest[end:].lstrip()
    # A comma would continue the filter's values.
    return (f"{rest} {added}" if rest.startswith(",") else f"{added} {rest}").strip()
