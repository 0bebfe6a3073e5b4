"""Tells when the threads that are still unread cannot change an answer, so that no one waits for them."""

from forkpoint.index import clauses
from forkpoint.index.clauses import Clause, joined
from forkpoint.index.filters import Search
from forkpoint.index.meaning import meaning_of
from forkpoint.index.tables import Tables


def is_enough(tables: Tables, search: Search, wanted: int | None, *, others: bool) -> bool:
    """They lie outside the search's times, or are older than the `wanted` newest matches."""
    meaning = meaning_of(search, tables)
    if meaning.prose or meaning.terms != search.candidates():
        # An unread thread may yet show that some of the text is a filter.
        return False
    times = (clauses.clause_of(tables, term) for term in meaning.terms if term.name in ("since", "until"))
    if not clauses.any_meets(tables, joined("AND", [Clause("due"), *times])):
        return True
    if wanted is None or meaning.text or any(term.name in ("sort", "where") for term in meaning.terms):
        return False
    if any(term.name == "error" and term.is_negated for term in meaning.terms):
        # An abridged error may yet rule out some of the matches.
        return False
    is_newer = Clause("head > (SELECT max(head) FROM threads WHERE due)")
    matching = clauses.all_of(tables, meaning.terms, others=others)
    return clauses.count(tables, joined("AND", [is_newer, matching])) >= wanted
