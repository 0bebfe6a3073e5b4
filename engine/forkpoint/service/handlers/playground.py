"""The playground: a model request with changes, the replies to it, and continuing from one."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage

from forkpoint.api.request import Request
from forkpoint.api.request import Variant as SampledVariant
from forkpoint.errors import ForkpointError, GoneError
from forkpoint.history.point import Point
from forkpoint.prompts import changing, checking, decisions, difference, sampling, variants
from forkpoint.prompts.difference import Difference
from forkpoint.prompts.prompt import Prompt
from forkpoint.prompts.sampling import Sampling
from forkpoint.prompts.variants import Variant
from forkpoint.service import boxes, typed_prompts
from forkpoint.service.handlers import listings
from forkpoint.service.handlers.cards import message_card
from forkpoint.service.handlers.editing import message_box
from forkpoint.service.handlers.prompts import known_calls
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.boxes import Box
from forkpoint.service.requests.editing import ChatBox, MessageBox
from forkpoint.service.requests.playground import (
    VARIANT_CHANGE,
    AlikeReplies,
    CallPlace,
    ChangedPart,
    DecisionGroup,
    DeleteVariant,
    FollowVariants,
    OfferPrompt,
    OfferPromptMessages,
    PromptDiff,
    PromptOffer,
    PromptReview,
    ReviewPrompt,
    StartSampling,
    StopSampling,
    TypedPrompt,
    UseSample,
    UseTypedReply,
    VariantList,
    VariantRow,
)
from forkpoint.service.service import Service, handles

_REPLIES_OF_A_DECISION = 2


def request_at(service: Service, call: CallPlace) -> Request:
    snapshot = service.snapshot(call.place)
    calls = known_calls(service, snapshot)
    if calls is None:
        raise GoneError("The code has been loaded again since. Rebuild the request first.")
    if not 0 <= call.number < len(calls):
        raise ForkpointError(f"This step has no model request number {call.number + 1}. See its Prompt tab.")
    return Request(snapshot, calls, call.number)


def variant_at(service: Service, call: CallPlace, variant_id: str) -> SampledVariant:
    for variant in request_at(service, call).variants():
        if variant._id == variant_id:
            return variant
    raise GoneError("That variant has been deleted.")


def _start(asked: Request, variant_id: str) -> Prompt:
    return variants.prompt_of(asked._snapshot._point, variant_id) if variant_id else asked._prompt


def _typed(asked: Request, typed: TypedPrompt) -> Prompt:
    prompt = typed_prompts.read(typed, _start(asked, typed.start), asked._snapshot._point)
    checking.check(asked._prompt, prompt)
    return prompt


@handles
def offer_prompt(service: Service, request: OfferPrompt) -> PromptOffer | None:
    if known_calls(service, service.snapshot(request.call.place)) is None:
        return None
    asked = request_at(service, request.call)
    call, prompt = asked._call, _start(asked, request.start)
    messages = changing.chat_of(prompt)
    return PromptOffer(
        node=call.node,
        model=prompt.model,
        system=boxes.text_box("system", changing.system_text(prompt)),
        chat=ChatBox("messages", len(messages)),
        chat_digest=difference.fingerprint(Prompt("", messages)),
        tools=tuple(map(typed_prompts.tool_boxes, prompt.tools)),
        response_format=typed_prompts.format_box(prompt),
        parameters=typed_prompts.parameter_boxes(prompt),
        reply=message_box(call.reply) or MessageBox("ai", Box("text", "text")),
        is_rebuilt=call.rebuilt,
    )


@handles
def offer_prompt_messages(service: Service, request: OfferPromptMessages) -> list[MessageBox | None]:
    messages = changing.chat_of(_start(request_at(service, request.call), request.start))
    return [message_box(messages[position]) for position in request.positions]


def _diff(folds: Folds, part: str, found: list[Difference]) -> PromptDiff:
    def changed(each: Difference) -> ChangedPart:
        lines, _ = listings.line_diff(
            folds, f"{part} {each.part}", each.before, each.after, has_numbers=False
        )
        return ChangedPart(each.part, lines, each.after)

    return PromptDiff(difference.as_diff(found), tuple(map(changed, found)))


def _kept(point: Point, number: int) -> list[Variant]:
    point.history.refresh()
    return point.history.derived(
        ("variants", point.entry.id, number), lambda: variants.of_call(point, number)
    )


@handles
def review_prompt(service: Service, request: ReviewPrompt) -> PromptReview:
    asked = request_at(service, request.call)
    try:
        prompt = _typed(asked, request.typed)
    except ForkpointError as error:
        return PromptReview(fault=str(error))
    found = difference.between(asked._prompt, prompt)
    cost = sampling.likely_cost(asked._call, prompt, request.count)
    diff = _diff(request.folds, "typed change", found)
    return PromptReview(changed=difference.summary(found), diff=diff, forecast=cost.as_forecast)


@handles
def start_sampling(service: Service, request: StartSampling) -> str:
    asked = request_at(service, request.call)
    return asked._begin(request.count, _typed(asked, request.typed)).variant.id


def _under_way(point: Point, number: int) -> list[Sampling]:
    place = point.ledger.thread, point.entry.id, number
    return [
        each
        for each in [*sampling.under_way]
        if (each.point.ledger.thread, each.point.entry.id, each.variant.call) == place
    ]


@handles
def stop_sampling(service: Service, request: StopSampling) -> None:
    for each in _under_way(service.point(request.call.place), request.call.number):
        each.stop()


class _Tally:
    """Names the decisions of all variants together, so that they can be compared."""

    def __init__(self, original: AIMessage | None, kept: Sequence[Variant]) -> None:
        replies = [*filter(None, [original]), *(each.message for one in kept for each in one.samples)]
        names = decisions.named(replies)
        shades = [name for name in dict.fromkeys(names) if name != decisions.FAILED]
        self.shades = {name: number for number, name in enumerate(shades, original is None)}
        rest = iter(names)
        self.original = next(rest) if original else ""
        self.names = {variant.id: [next(rest) for _ in variant.samples] for variant in kept}


def _replies(folds: Folds, part: str, variant: Variant, places: list[int]) -> tuple[list[AlikeReplies], int]:
    """The commonest of these samples, each once, and how many other ones there are."""
    alike: dict[object, list[int]] = {}
    for place in places:
        sample = variant.samples[place]
        alike.setdefault((decisions.outcome_of(sample.message), sample.error), []).append(place)
    shown = []
    for same in sorted(alike.values(), key=len, reverse=True)[: folds.window(part, _REPLIES_OF_A_DECISION)]:
        message, error = variant.samples[same[0]]
        card = message_card(folds, f"sample {variant.id} {same[0]}", message) if message else None
        shown.append(AlikeReplies(len(same), same[0], card, error))
    return shown, len(alike) - len(shown)


def _row(variant: Variant, tally: _Tally, base: str, folds: Folds | None = None) -> VariantRow:
    """With `folds`, it has its replies."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(tally.names[variant.id]):
        places.setdefault(name, []).append(place)
    groups = []
    for name in sorted(places, key=lambda name: (name == decisions.FAILED, -len(places[name]))):
        part = f"decision {variant.id} {places[name][0]}"
        replies, hidden = _replies(folds, part, variant, places[name]) if folds else ([], 0)
        groups.append(
            DecisionGroup(name, len(places[name]), tally.shades.get(name), (*replies,), hidden, part)
        )
    summary, cost = decisions.summary(tally.names[variant.id]), variant.cost
    spent = str(cost) if cost.dollars else ""
    return VariantRow(variant.id, variant.changed, summary, tuple(groups), spent, variant.base != base)


def _change(asked: Request, folds: Folds, shown: Variant, against: Variant | None, base: str) -> PromptDiff:
    if against is None and shown.base != base:
        # The request that it was a change of is no longer at hand.
        return PromptDiff(shown.diff)
    sides = _start(asked, against.id if against else ""), _start(asked, shown.id)
    return _diff(folds, VARIANT_CHANGE, difference.between(*sides))


@handles
def follow_variants(service: Service, request: FollowVariants) -> VariantList:
    asked, folds = request_at(service, request.call), request.folds
    # Asked first, so that a sampling which is called done is read with all its replies.
    live = _under_way(asked._snapshot._point, request.call.number)
    kept = {variant.id: variant for variant in _kept(asked._snapshot._point, request.call.number)}
    reply, base = asked._call.reply, difference.fingerprint(asked._prompt)
    tally, original = _Tally(reply, [*kept.values()]), None
    if reply:
        card = message_card(folds, "original reply", reply)
        original = DecisionGroup(tally.original, 1, 0, (AlikeReplies(1, 0, card),))
    if not kept:
        return VariantList(original)
    shown = kept.get(request.shown) or [*kept.values()][-1]
    against = kept.get(request.against) if request.against != shown.id else None
    return VariantList(
        original,
        rows=tuple(_row(variant, tally, base) for variant in reversed(kept.values())),
        shown=_row(shown, tally, base, folds),
        against=_row(against, tally, base, folds) if against else None,
        diff=_change(asked, folds, shown, against, base) if folds.is_open(VARIANT_CHANGE) else None,
        arrived=sum(len(each.samples) for each in live),
        asked=sum(each.count for each in live),
        problem=sampling.failures.get(shown.id, ""),
    )


@handles
def delete_variant(service: Service, request: DeleteVariant) -> None:
    point = service.point(request.call.place)
    for each in _under_way(point, request.call.number):
        if each.variant.id == request.variant:
            each.stop()
    variants.delete(point, request.variant)


@handles
def use_sample(service: Service, request: UseSample) -> Place:
    made = variant_at(service, request.call, request.variant).replies[request.index].use()
    return Place(made.thread.id, made.id)


@handles
def use_typed_reply(service: Service, request: UseTypedReply) -> Place:
    asked = request_at(service, request.call)
    made = asked.answer(typed_prompts.read_reply(request.reply, asked._call.reply)).use()
    return Place(made.thread.id, made.id)
