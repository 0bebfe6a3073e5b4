"""The filters that would narrow a search, with the values that its threads have."""

import json
from collections.abc import Iterator

from forkpoint.index.filters import metadata_name
from forkpoint.index.times import moment
from forkpoint.service.requests.overview import FilterOffer, Ranking
from forkpoint.survey.figures import Counting

_AGES = ("1h", "1d", "1w", "30d")


def _ages(counting: Counting) -> Ranking:
    """Of those that give the same threads, only the shortest."""
    sums = ", ".join("count(CASE WHEN updated >= ? THEN 1 END)" for _ in _AGES)
    [counts] = counting.selection.rows(f"SELECT {sums} FROM matching", *map(moment, _AGES))
    found = [(_AGES[counts.index(count)], count) for count in dict.fromkeys(counts) if count]
    return counting.ranking("since", found)


def _metadata(counting: Counting) -> Iterator[FilterOffer]:
    sql = """SELECT min(d.value), count(DISTINCT d.thread) FROM metadata d JOIN matching m ON m.key = d.thread
    WHERE d.name IN (SELECT value FROM json_each(?)) GROUP BY d.folded ORDER BY 2 DESC, 1"""
    for keys in counting.spellings("metadata"):
        if found := counting.selection.rows(sql, json.dumps(keys)):
            yield FilterOffer(name := metadata_name(keys[0]), counting.ranking(name, found))


def _narrows(offer: FilterOffer, threads: int) -> bool:
    return any(figure.threads < threads for figure in offer.values.figures)


def offers(counting: Counting) -> tuple[FilterOffer, ...]:
    """A node or a metadata key that is the same in every thread would narrow nothing, and is left out."""
    threads = counting.selection.count()

    def offer(name: str, table: str) -> FilterOffer:
        found = counting.by_name(table, "0")
        return FilterOffer(
            name, counting.ranking(name, [r for r in found if name != "node" or r[1] < threads])
        )

    with counting.selection.tables.transaction():
        keys = [each for each in _metadata(counting) if _narrows(each, threads)]
        found = [
            FilterOffer("status", Ranking(counting.statuses())),
            FilterOffer("since", _ages(counting)),
            *sorted(keys, key=lambda each: bool(each.values.left_out)),
            FilterOffer("cause", counting.causes()),
            *(
                offer("tool", "tools"),
                offer("waits", "waits"),
                offer("loop", "loops"),
                offer("node", "nodes"),
            ),
        ]
    return tuple(each for each in found if each.values.figures)
