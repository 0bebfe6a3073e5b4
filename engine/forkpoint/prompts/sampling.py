"""Asks a model the same thing many times at once. Only the model is called: no node and no tool runs."""

import threading
from dataclasses import replace

from forkpoint.errors import ForkpointError
from forkpoint.history.point import Point
from forkpoint.history.prices import Cost, of_samples
from forkpoint.history.tokens import Tokens, tokens_of
from forkpoint.prompts import difference, variants
from forkpoint.prompts.prompt import ModelCall, Prompt, Sender
from forkpoint.prompts.storing import storable
from forkpoint.prompts.variants import Sample, Variant
from forkpoint.running.repeat import AT_ONCE, MOST
from forkpoint.travel.settings import Settings
from forkpoint.values.secrets import scrub, secrets_in

_LONGEST_ERROR = 2000

under_way: set["Sampling"] = set()
"""A reload waits for these, since they use the app's client."""

failures: dict[str, str] = {}
"""What ended a variant's last sampling early, by its id."""


def check_count(count: int) -> None:
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MOST:
        raise ForkpointError(f"Sample between 1 and {MOST} times, not {count!r}.")


def likely_cost(call: ModelCall, prompt: Prompt, count: int) -> Cost:
    """Judged by the original's tokens, with an input that grows or shrinks as the request does."""
    used = tokens_of(call.reply)
    growth = difference.size(prompt) / max(difference.size(call.prompt), 1)
    tokens = Tokens(used.input_tokens and round(used.input_tokens * growth), used.output_tokens)
    return of_samples(prompt.model, tokens, count, base_url=call.base_url, provider=prompt.provider)


def with_keys_of(live: Prompt, prompt: Prompt) -> Prompt:
    """A setting that was shown with a mask, and left alone, gets its key back."""
    masked = storable(live)
    real = {
        name: live.parameters[name]
        for name, value in masked.parameters.items()
        if prompt.parameters.get(name) == value
    }
    tools = (live.tools[masked.tools.index(tool)] if tool in masked.tools else tool for tool in prompt.tools)
    return replace(prompt, parameters={**prompt.parameters, **real}, tools=tuple(tools))


class Sampling:
    """The samples of one variant, as they come in the background. Each is kept as it arrives."""

    def __init__(
        self, point: Point, settings: Settings, variant: Variant, prompt: Prompt, sender: Sender, count: int
    ) -> None:
        check_count(count)
        self.point, self.variant, self.count = point, variant, count
        self.samples: list[Sample] = []
        self.failure: ForkpointError | None = None
        """What kept a reply from being stored, which ends the sampling."""
        self.done = threading.Event()
        self._prompt, self._sender = prompt, sender
        self._settings, self._secrets = settings, [*settings.secrets, *secrets_in(sender)]
        self._unsent, self._lock = count, threading.RLock()
        variants.keep(point, variant, prompt, self._secrets)
        failures.pop(variant.id, None)
        under_way.add(self)
        for _ in range(min(count, AT_ONCE)):
            # Daemons, since a request that hangs must not keep the process from ending.
            threading.Thread(target=self._work, name="forkpoint-sample", daemon=True).start()

    def _claims_one(self) -> bool:
        with self._lock:
            self._unsent -= 1
            return self._unsent >= 0 and not self.done.is_set()

    def _work(self) -> None:
        while self._claims_one():
            try:
                with self._settings.tracing():
                    sample = Sample(self._sender.send(self._prompt))
            except BaseException as error:
                sample = self._failed(error)
            self._add(sample)

    def _failed(self, error: BaseException) -> Sample:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
        return Sample(None, scrub(text, self._secrets)[:_LONGEST_ERROR])

    def _add(self, sample: Sample) -> None:
        with self._lock:
            if self.done.is_set():
                return
            self.samples.append(sample)
            try:
                variants.add_sample(self.point, self.variant.id, sample, self._secrets)
            except ForkpointError as error:
                self.failure, failures[self.variant.id] = error, str(error)
            if self.failure or len(self.samples) == self.count:
                self.stop()

    def stop(self) -> None:
        """Send no more, and wait for none. What has arrived is kept."""
        with self._lock:
            under_way.discard(self)
            self.done.set()

    def wait(self) -> list[Sample]:
        try:
            self.done.wait()
        finally:
            self.stop()
        if self.failure:
            raise self.failure
        return self.samples
