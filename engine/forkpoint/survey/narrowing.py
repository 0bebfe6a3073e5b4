"""Adds a filter to a search, and drops those that it makes needless, so that the search stays short."""

from forkpoint.index.filters import Search, Term, normal, quoted
from forkpoint.index.times import moment


def _is_implied(term: Term, added: Term) -> bool:
    if term.is_negated or term.is_loose or term.name != added.name:
        return False
    if term.name in ("since", "until"):
        old, new = moment(",".join(term.values)), moment(added.values[0])
        return old is not None and new is not None and (old <= new if term.name == "since" else old >= new)
    return (
        term.name == "sort"
        or term.has_wildcard
        or {*map(normal, added.values)} <= {*map(normal, term.values)}
    )


def narrowed(search: str, name: str, *values: str) -> str:
    """The filter goes first, where nothing that the user left open can take it in."""
    parsed, added = Search(search), f"{name}:{','.join(map(quoted, values))}"
    rest, [new] = parsed.typed, Search(added).candidates()
    for term in reversed(parsed.candidates()):
        start, end = term.span
        if _is_implied(term, new):
            rest = rest[:start] + rest[end:].lstrip()
    # A comma would continue the filter's values.
    return (f"{rest} {added}" if rest.startswith(",") else f"{added} {rest}").strip()
