"""Decides which parts of a search are filters and which are text, by what the index knows."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from forkpoint.errors import ForkpointError
from forkpoint.history.conditions import reads_as_condition
from forkpoint.index import clauses
from forkpoint.index.filters import METADATA, NAMES, Search, Term, metadata_name, normal
from forkpoint.index.tables import Tables

_WITH_FIXED_VALUES = ("status", "since", "until", "sort")
_OPERATORS = ("or", "not", "and not", "-")


class Doubt(NamedTuple):
    """What looks like a filter and is none. It is text if some thread has it, and else a mistake."""

    text: str
    complaint: str
    may_be_a_key: bool = False
    """In the metadata of a thread that has not been read yet."""


@dataclass
class Meaning:
    terms: list[Term] = field(default_factory=list)
    text: str = ""
    prose: list[Term] = field(default_factory=list)
    """Those of the terms that may be text instead, as `Error: timeout` may. Both readings count."""
    text_with_prose: str = ""
    doubts: list[Doubt] = field(default_factory=list)


def _unknown(search: Search, term: Term, keys: list[str]) -> str:
    names = [*NAMES, *map(metadata_name, keys)]
    by_normal = {normal(name): name for name in names}
    near = [by_normal[each] for each in difflib.get_close_matches(term.key, by_normal, 3, 0.7)]
    if term.is_loose and not near:
        return ""
    listed = ", ".join(f"`{name}`" for name in near or names[:40])
    return (
        f"`{term.key[:80]}` is not a filter or a key of any thread's metadata, and no thread has the text "
        f"`{search.as_typed(term)[:80]}`. {f'Did you mean {listed}?' if near else f'There are: {listed}.'}"
    )


def _fault(tables: Tables, term: Term) -> str:
    if not term.values:
        return f"The filter `{term.key}` needs a value after its colon."
    try:
        if term.name == "sort":
            clauses.order_of(term)
        else:
            clauses.clause_of(tables, term)
    except ForkpointError as error:
        return str(error)
    return ""


def _is_met(tables: Tables, term: Term) -> bool:
    """Whether it is more than a word that happens to name a filter, as in `tool: a hammer`."""
    if term.name == "where":
        return reads_as_condition(term.values[0], ["messages"])
    if term.name in _WITH_FIXED_VALUES or term.is_negated:
        return True
    return clauses.any_meets(tables, clauses.clause_of(tables, term))


def _refuse_operators(search: Search, terms: list[Term]) -> None:
    """Taken for text, they would give an answer to another question."""
    for word in search.around(term for term in terms if not term.is_loose)[:-1]:
        if word.lower() in _OPERATORS:
            raise ForkpointError(
                f"`{word}` does not join filters. Part alternatives with commas (`status:failed,paused`), "
                "and negate with a `-` right before the name. To look for it as text, put it in quotes."
            )


def slips(tables: Tables, terms: Iterable[Term], defined: Iterable[str]) -> Iterator[str]:
    """Complaints about names that are nearly those of a tool or node that ran. The graph has `defined`."""
    real = {*map(normal, defined)}
    for term in terms:
        known = {normal(name): name for name in clauses.known_names(tables, term)}
        for value in term.values if known else ():
            if (name := normal(value)) in known or name.rpartition(":")[2] in real:
                continue
            # Without the graph, a similar name may well be that of a tool which was never called.
            near = [each for each in known if sorted(each) == sorted(name)]
            near += difflib.get_close_matches(name, known, 1, 0.75 if real else 0.9)
            if near:
                yield f"No thread has `{term.name}:{value[:80]}`. Did you mean `{known[near[0]]}`?"


def meaning_of(search: Search, tables: Tables) -> Meaning:
    keys, meaning = tables.names("metadata"), Meaning()
    known = {*NAMES, *(METADATA + normal(key) for key in keys)}
    for term in search.candidates(keys):
        if term.name not in known:
            if complaint := _unknown(search, term, keys):
                meaning.doubts.append(Doubt(search.as_typed(term), complaint, may_be_a_key=True))
        elif fault := _fault(tables, term):
            meaning.doubts.append(Doubt(search.as_typed(term), fault))
        else:
            meaning.terms.append(term)
            if term.is_loose and (term.name == "error" or not _is_met(tables, term)):
                meaning.prose.append(term)
    for typed, meant in search.misspelt():
        complaint = f"No thread has the text `{typed[:80]}`. A filter takes a colon: `{meant[:80]}`."
        meaning.doubts.append(Doubt(typed, complaint))
    _refuse_operators(search, meaning.terms)
    meaning.text = search.text_without(meaning.terms)
    meaning.text_with_prose = search.text_without(t for t in meaning.terms if t not in meaning.prose)
    return meaning
