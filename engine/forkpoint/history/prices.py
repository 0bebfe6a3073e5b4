"""Dollars for tokens, from the list prices that `genai-prices` ships with. Nothing is fetched."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from forkpoint.history.tokens import Tokens

_PACKAGE = "genai_prices"
_PROVIDERS = {"bedrock": "aws", "bedrock_converse": "aws", "amazon_bedrock": "aws", "xai": "x-ai"}
"""LangChain's names for providers, where the price tables would not know them."""
_LEAST_SHOWN = 0.0001


class Cost(NamedTuple):
    """Of some model calls. Its text is what every front shows."""

    dollars: float | None = 0.0
    """Of the calls that have a price. None if there are calls and none has."""
    unpriced: int = 0
    """How many calls have no known price."""

    @property
    def _is_unknown(self) -> bool:
        """A known part that is too small to show says nothing about the rest."""
        return self.dollars is None or (self.unpriced > 0 and self.dollars < _LEAST_SHOWN)

    def __str__(self) -> str:
        if self._is_unknown:
            return "cost unknown"
        return ("at least " if self.unpriced else "") + in_dollars(self.dollars or 0.0)

    def times(self, count: float) -> "Cost":
        return self._replace(dollars=self.dollars and self.dollars * count)

    @property
    def as_forecast(self) -> str:
        """Such as `Likely cost: about $0.42`."""
        if self._is_unknown:
            return "Likely cost: unknown"
        return f"Likely cost: {self}" if self.unpriced else f"Likely cost: about {self}"


def cost_of(prices: Iterable[float | None]) -> Cost:
    """The sum of each call's price."""
    each = [*prices]
    known = [dollars for dollars in each if dollars is not None]
    return Cost(sum(known, 0.0) if known or not each else None, len(each) - len(known))


def in_dollars(amount: float) -> str:
    """Never rounded to nothing."""
    if 0 < amount < _LEAST_SHOWN:
        return f"<${_LEAST_SHOWN}"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def price(
    model: str, tokens: Tokens, *, base_url: str = "", provider: str = "", at: datetime | None = None
) -> float | None:
    """The list price of one call, at that time. None if its tokens, model or server are unknown.

    `base_url` decides who served it. Without one, LangChain's name for the provider does, or else the model.
    """
    if tokens.input_tokens is None or tokens.output_tokens is None or (tables := _tables()) is None:
        return None
    counts = {
        "input_tokens": tokens.input_tokens,
        "output_tokens": tokens.output_tokens,
        "cache_read_tokens": tokens.cached_tokens,
        "cache_write_tokens": tokens.cache_write_tokens,
    }
    usage = tables.types.Usage(**{name: count for name, count in counts.items() if count is not None})
    provider_id = None if base_url else _PROVIDERS.get(provider, provider) or None
    try:
        found = tables.get_snapshot().calc(usage, model, provider_id, base_url or None, at)
    except (LookupError, ValueError):
        # ValueError: counts that contradict each other, such as more cached tokens than input.
        return None
    # A model that is listed without any price is not thereby free.
    return float(found.total_price) or None


def of_samples(model: str, tokens: Tokens, count: int, *, base_url: str = "", provider: str = "") -> Cost:
    """The likely cost of sending a request so many times, if each uses these tokens."""
    return cost_of([price(model, tokens, base_url=base_url, provider=provider)]).times(count)


@functools.cache
def _tables() -> Any:
    """The package's `data_snapshot` module, or None where it cannot be imported."""
    try:
        try:
            importlib.import_module(_PACKAGE)
        except ModuleNotFoundError:
            _import_without_updater()
        return importlib.import_module(f"{_PACKAGE}.data_snapshot")
    except ImportError:
        return None


def _import_without_updater() -> None:
    """Its `__init__` needs `httpx2` and its own metadata, which an interpreter that borrows it may lack."""
    if spec := importlib.util.find_spec(_PACKAGE):
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
