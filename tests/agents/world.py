"""Tools with side effects. `effects` lists each time that one really acted in this process."""

from langchain_core.tools import ToolException, tool

effects = []


def _acted(text):
    effects.append(text)
    return len(effects)


@tool
def balance(account: str) -> str:
    """The account's balance."""
    _acted(f"balance {account}")
    return str(100 - sum(int(effect.split()[1]) for effect in effects if effect.startswith("pay ")))


@tool
def pay(amount: int) -> str:
    """Pay from the account."""
    _acted(f"pay {amount}")
    return "ok"


@tool(response_format="content_and_artifact")
def refund(order: str) -> tuple[str, dict]:
    """Refund an order."""
    return f"refunded {order}", {"receipt": _acted(f"refund {order}")}


@tool
def search(query: str) -> str:
    """Search the web. No two searches give the same result."""
    return f"result {_acted(f'search {query}')} for {query}"


@tool
def restart(service: str) -> str:
    """Restart a service."""
    _acted(f"restart {service}")
    raise ToolException(f"{service} did not come back")


restart.handle_tool_error = True
