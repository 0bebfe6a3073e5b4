"""Giving results to open tool calls: in the tool node's place, or ahead of a new message."""

from forkpoint.service.records import Place, Record, Request
from forkpoint.service.requests.runs import RunSetup, RunState


class ResultsOffer(Record):
    node: str = ""
    """The node of the snapshot's own graph that would give them, if that is known."""
    calls: tuple[tuple[str, str], ...] = ()
    """The state key of each call, and the call in a few words."""


class OfferResults(Request[ResultsOffer]):
    place: Place


class PassedOver(Record):
    """What waits where a new message would start the graph again."""

    calls: tuple[str, ...] = ()
    """Each open call in a few words."""
    has_question: bool = False


class WhatIsPassedOver(Request[PassedOver]):
    place: Place


class SendMessage(Request[RunState]):
    place: Place
    text: str
    setup: RunSetup
    results: tuple[str, ...] = ()
    """One for each of `PassedOver.calls`. They go into the chat before the message."""
