"""What the nodes of a step printed and logged, in runs made here."""

import itertools
from dataclasses import dataclass

from forkpoint.history.point import Point
from forkpoint.history.usage import started_from

EVENT = "printed"


@dataclass(frozen=True)
class Printed:
    node: str
    stream: str
    """`stdout`, `stderr` or `log`."""
    text: str


def printed_at(point: Point) -> list[Printed]:
    """By the tasks that made this step, and those that began here and made none. Subgraphs are included."""
    ledger, pieces = point.ledger, []
    for start in started_from(point.history, point.entry):
        root = point.history.at(start).nesting[0].entry
        events = ledger.layers[0].events(ledger.thread, [EVENT], root.id)
        stored = (point.codec.packed(event.blob) for event in events)
        pieces += [piece for piece in stored if start.id in piece["within"]]
    return [
        Printed(node, stream, "".join(piece["text"] for piece in group))
        for (node, stream), group in itertools.groupby(pieces, lambda piece: (piece["node"], piece["stream"]))
    ]
