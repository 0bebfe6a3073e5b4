"""The answers of a long-term store as a suite holds them: encoded as checkpoints are, without secrets."""

from collections.abc import Mapping, Sequence
from typing import Any

from langgraph.store.base import Item, SearchItem

from forkpoint.running.store_reads import StoreReads
from forkpoint.values import fallback
from forkpoint.values.codec import Codec, fingerprint
from forkpoint.workspace.redacting import for_calls


def _flat(answer: Any) -> Any:
    """An answer is None, an item, or a list of items or of namespaces."""
    if isinstance(answer, list):
        return [*map(_flat, answer)]
    if not isinstance(answer, Item):
        return answer
    fields = {name: getattr(answer, name) for name in Item.__slots__}
    return fields | {"score": answer.score} if isinstance(answer, SearchItem) else fields


def _whole(flat: Any) -> Any:
    if isinstance(flat, list):
        return [*map(_whole, flat)]
    if not isinstance(flat, dict):
        return flat
    return SearchItem(**flat) if "score" in flat else Item(**flat)


def packed(reads: StoreReads, codec: Codec, secrets: Sequence[str]) -> dict[str, bytes]:
    redact, answers = for_calls(codec, secrets), sorted(reads.answers.items())
    return {question: redact(fingerprint(codec.freeze(_flat(answer)))) for question, answer in answers}


def unpacked(stored: Mapping[str, bytes], codec: Codec) -> StoreReads:
    blobs = {question: ("msgpack", fallback.disarmed(data)) for question, data in stored.items()}
    return StoreReads({question: _whole(codec.runnable(blob)) for question, blob in blobs.items()})
