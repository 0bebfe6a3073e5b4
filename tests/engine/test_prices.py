"""List prices come from the bundled tables, and what they do not cover is unknown."""

import subprocess
import sys

import pytest
from langchain_core.messages import AIMessage

from forkpoint.history.prices import cost_of, of_samples, price
from forkpoint.history.tokens import Tokens, tokens_of

MILLION = Tokens(1_000_000, 0)


def test_cached_tokens_cost_less_and_cache_writes_more():
    model = "claude-haiku-4-5"
    assert price(model, MILLION) == price(model, MILLION, base_url="https://api.anthropic.com/v1") == 1
    assert price(model, MILLION._replace(cached_tokens=1_000_000)) == pytest.approx(0.1)
    assert price(model, MILLION._replace(cache_write_tokens=1_000_000)) == pytest.approx(1.25)


@pytest.mark.parametrize(
    ("model", "tokens", "served"),
    [
        ("my-own-model", MILLION, {}),
        ("gpt-4o-mini", MILLION, {"base_url": "http://127.0.0.1:8080/v1"}),
        ("gpt-4o-mini", MILLION, {"base_url": "https://gateway.example/v1", "provider": "openai"}),
        ("deepseek-r1:7b", MILLION, {"provider": "ollama"}),
        ("gpt-4o", MILLION, {"provider": "github-copilot"}),
        ("gpt-4o-mini", Tokens(), {}),
        ("gpt-4o-mini", Tokens(10, 1, cached_tokens=20), {}),
    ],
)
def test_what_has_no_list_price_is_unknown(model, tokens, served):
    assert price(model, tokens, **served) is None


def test_the_words_for_a_cost():
    said = [str(cost_of(prices)) for prices in ([], [0.00001], [0.004, 0.0002], [1500, None], [None])]
    assert said == ["$0.00", "<$0.0001", "$0.0042", "at least $1,500.00", "cost unknown"]
    assert str(cost_of([0.00001, None])) == "cost unknown"
    assert cost_of([0.00001, None]).as_forecast == "Likely cost: unknown"
    assert of_samples("gpt-4o-mini", MILLION, 20).as_forecast == "Likely cost: about $3.00"
    assert of_samples("my-own-model", MILLION, 20).as_forecast == "Likely cost: unknown"


def test_zeros_and_nonsense_are_unknown_tokens():
    zeros = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
    assert tokens_of(AIMessage("", usage_metadata=zeros)) == Tokens()
    assert tokens_of(AIMessage("", response_metadata={"token_usage": {"prompt_tokens": "many"}})) == Tokens()


@pytest.mark.parametrize(("lacking", "dollars"), [("httpx2", "0.15"), ("genai_prices", "None")])
def test_an_interpreter_that_lacks_a_package(lacking, dollars):
    script = f"""
import sys
from forkpoint.history import prices, tokens
assert "genai_prices" not in sys.modules
sys.modules[{lacking!r}] = None
print(prices.price("gpt-4o-mini", tokens.Tokens(1_000_000, 0)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == dollars, done.stderr
