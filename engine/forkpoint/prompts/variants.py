"""The changed requests that were tried on a step, and their replies, as events in the workspace.

They lie on the snapshot that the step made, so they are encrypted, exported and removed with it.
An event's task id is its variant's id. That comes from what is asked, so asking again adds to a variant.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage
from pydantic import BaseModel

from forkpoint.errors import GoneError
from forkpoint.history.point import Point
from forkpoint.history.prices import Cost, cost_of, price
from forkpoint.history.tokens import tokens_of
from forkpoint.prompts import difference
from forkpoint.prompts.prompt import Prompt
from forkpoint.prompts.storing import storable
from forkpoint.sources.rows import Event
from forkpoint.values.plain import plain
from forkpoint.workspace.redacting import redacted

SAMPLED = "sample"
"""The kind of the event that holds one reply."""
USED = "reply used"
"""The kind of the event that marks a snapshot as made from a sampled or typed reply."""
_ABOUT, _PROMPT = "variant", "variant prompt"


class Sample(NamedTuple):
    message: AIMessage | None
    """None if the sample failed."""
    error: str = ""


@dataclass(frozen=True)
class Variant:
    id: str
    call: int
    """Which of the step's requests it is a change of."""
    base: str
    """The fingerprint that this request had then."""
    model: str
    provider: str
    base_url: str
    """Where the model is served. Empty if that is not known."""
    changed: str
    """Such as `system prompt, temperature=0`. Empty for the request as it was."""
    diff: str
    samples: tuple[Sample, ...] = ()

    @property
    def cost(self) -> Cost:
        """A sample that failed, as by a timeout, may have been paid for, so its price is unknown."""
        used = (tokens_of(sample.message) for sample in self.samples)
        return cost_of(
            price(self.model, each, base_url=self.base_url, provider=self.provider) for each in used
        )


def describe(call: int, original: Prompt, prompt: Prompt, base_url: str) -> Variant:
    """Both requests are without keys."""
    found, base = difference.between(original, prompt), difference.fingerprint(original)
    return Variant(
        id=difference.digest(f"{call} {base} {difference.fingerprint(prompt)}"),
        call=call,
        base=base,
        model=prompt.model,
        provider=prompt.provider,
        base_url=base_url,
        changed=difference.summary(found),
        diff=difference.as_diff(found),
    )


def _record(point: Point, variant_id: str, kind: str, value: Any, secrets: Sequence[str]) -> None:
    event = Event(point.entry.id, variant_id, kind, redacted(point.codec, value, secrets))
    point.ledger.workspace.record(point.ledger.thread, event)


def _events(point: Point, *kinds: str) -> list[Event]:
    return point.ledger.layers[0].events(point.ledger.thread, kinds, point.entry.id)


def _is_kept(point: Point, variant_id: str) -> bool:
    return any(event.task_id == variant_id for event in _events(point, _ABOUT))


def keep(point: Point, variant: Variant, prompt: Prompt, secrets: Sequence[str]) -> None:
    with point.ledger.workspace.database.transaction():
        if not _is_kept(point, variant.id):
            _record(point, variant.id, _ABOUT, {**vars(variant), "samples": None}, secrets)
            _record(point, variant.id, _PROMPT, storable(replace(prompt, body=None)).to_record(), secrets)


def _with_plain_parsed(message: AIMessage) -> AIMessage:
    """A client may attach an object of the app's class, which a later process might not be able to build."""
    parsed = message.additional_kwargs.get("parsed")
    if not isinstance(parsed, BaseModel):
        return message
    extra = message.additional_kwargs | {"parsed": plain(parsed.model_dump(by_alias=True))}
    return message.model_copy(update={"additional_kwargs": extra})


def add_sample(point: Point, variant_id: str, sample: Sample, secrets: Sequence[str]) -> None:
    value = {"message": sample.message and _with_plain_parsed(sample.message), "error": sample.error}
    with point.ledger.workspace.database.transaction():
        if not _is_kept(point, variant_id):
            raise GoneError("The variant or its step was deleted while it was being sampled.")
        _record(point, variant_id, SAMPLED, value, secrets)


def mark_used(made: Point) -> None:
    _record(made, "", USED, None, ())


def of_call(point: Point, call: int) -> list[Variant]:
    """Oldest first."""
    found: dict[str, Variant] = {}
    samples: dict[str, list[Sample]] = {}
    for event in _events(point, _ABOUT, SAMPLED):
        if event.kind == _ABOUT and (variant := Variant(**point.codec.fresh(event.blob))).call == call:
            found[variant.id] = variant
        elif event.task_id in found:
            samples.setdefault(event.task_id, []).append(Sample(**point.codec.shared(event.blob)))
    return [replace(each, samples=tuple(samples.get(key, ()))) for key, each in found.items()]


def prompt_of(point: Point, variant_id: str) -> Prompt:
    for event in _events(point, _PROMPT):
        if event.task_id == variant_id:
            return Prompt.from_record(point.codec.fresh(event.blob))
    raise GoneError("That variant has been deleted.")


def delete(point: Point, variant_id: str) -> None:
    kinds = _ABOUT, _PROMPT, SAMPLED
    point.ledger.workspace.forget(point.ledger.thread, kinds, point.entry.id, variant_id)
