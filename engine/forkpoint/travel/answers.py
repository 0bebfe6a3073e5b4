"""The known formats of `interrupt()`: what each asks, and how a valid answer to it is built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import Field
from forkpoint.history.questions import Question
from forkpoint.travel import answer_schemas
from forkpoint.values.plain import brief, plain

_KINDS = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean"}
CHOICES = ("approve", "edit", "reject", "respond")
_INBOX = {"approve": "accept", "edit": "edit", "reject": "ignore", "respond": "response"}
_INBOX_FLAGS = dict(
    zip(CHOICES, ("allow_accept", "allow_edit", "allow_ignore", "allow_respond"), strict=True)
)


@dataclass(frozen=True)
class Review:
    """One action that waits for a person's decision."""

    name: str
    args: Any
    description: str
    choices: tuple[str, ...]
    fields: tuple[Field, ...] = ()
    """The arguments that an edit must fit, where the question says."""


@dataclass(frozen=True)
class Decision:
    choice: str
    args: Any = None
    """For `edit`."""
    message: str = ""
    """For `reject` and `respond`."""


def _all_dicts(value: Any, key: str) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(item, dict) and key in item for item in value)
    )


def format_of(question: Question) -> str | None:
    """`batched` or `per_call` from LangChain's middleware, `inbox` for Agent Inbox, or None."""
    value = question.value
    if isinstance(value, dict) and _all_dicts(value.get("action_requests"), "name"):
        return "batched" if _all_dicts(value.get("review_configs"), "action_name") else None
    if isinstance(value, dict) and value.get("type") == "tool_approval" and "name" in value:
        return "per_call"
    items = value if isinstance(value, list) else [value]
    is_inbox = _all_dicts(items, "action_request") and all(
        isinstance(i["action_request"], dict) for i in items
    )
    return "inbox" if is_inbox else None


def _inside(root: Any, schema: Any, *names: str) -> dict[str, Any]:
    """The JSON schema of a nested property, following references within `root`."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(reference := schema.get("$ref"), str) and isinstance(root.get("$defs"), dict):
        target = root["$defs"].get(reference.removeprefix("#/$defs/"))
        schema = target if isinstance(target, dict) else {}
    properties = schema.get("properties")
    if not names:
        return schema  # type: ignore[no-any-return]
    return _inside(root, properties.get(names[0]), *names[1:]) if isinstance(properties, dict) else {}


def _branches(schema: Any) -> dict[str, dict[str, Any]]:
    """A per-call question's schema for each decision that it allows."""
    options = (schema.get("oneOf") or schema.get("anyOf") or [schema]) if isinstance(schema, dict) else []
    named = [(_inside(schema, option, "type").get("const"), _inside(schema, option)) for option in options]
    return {name: branch for name, branch in named if name in CHOICES}


def field_of(name: str, schema: Any) -> Field:
    """What to ask for, given a JSON schema."""
    schema = schema if isinstance(schema, dict) else {}
    kind, choices = str(schema.get("type", "any")), schema.get("enum")
    return Field(name, _KINDS.get(kind, "json"), kind, tuple(choices) if isinstance(choices, list) else ())


def fields_in(schema: Any) -> tuple[Field, ...]:
    """One for each property of a JSON schema's object."""
    names = schema.get("properties") if isinstance(schema, dict) else None
    return tuple(field_of(n, _inside(schema, schema, n)) for n in names) if isinstance(names, dict) else ()


def reviews(question: Question) -> list[Review]:
    value, form = question.value, format_of(question)
    if form == "batched":
        allowed = {c["action_name"]: c.get("allowed_decisions", CHOICES) for c in value["review_configs"]}
        return [_review(action, allowed.get(action["name"], CHOICES)) for action in value["action_requests"]]
    if form == "per_call":
        branches = _branches(question.schema)
        review = _review(value, [*branches] if branches else CHOICES)
        arguments = _inside(question.schema, branches.get("edit"), "edited_action", "args")
        return [replace(review, fields=fields_in(arguments))]
    found = []
    for item in ([value] if isinstance(value, dict) else value) if form else ():
        request, config = item["action_request"], item.get("config")
        flags = config if isinstance(config, dict) else dict.fromkeys(_INBOX_FLAGS.values(), True)
        action = {
            "name": request.get("action"),
            "args": request.get("args"),
            "description": item.get("description"),
        }
        found.append(_review(action, [choice for choice, flag in _INBOX_FLAGS.items() if flags.get(flag)]))
    return found


def _review(action: Mapping[str, Any], allowed: Any) -> Review:
    choices = tuple(choice for choice in CHOICES if isinstance(allowed, list | tuple) and choice in allowed)
    return Review(
        str(action["name"]), action.get("args") or {}, str(action.get("description") or ""), choices
    )


def _middleware(decision: Decision, name: str) -> dict[str, Any]:
    if decision.choice == "edit":
        return {"type": "edit", "edited_action": {"name": name, "args": decision.args}}
    has_message = decision.choice == "respond" or (decision.choice == "reject" and decision.message)
    return {"type": decision.choice} | ({"message": decision.message} if has_message else {})


def answer_for(question: Question, decisions: Sequence[Decision]) -> Any:
    """The value to answer with, given a decision for each of the question's reviews."""
    pairs = [*zip(decisions, reviews(question), strict=True)]
    if format_of(question) != "inbox":
        made = [_middleware(decision, review.name) for decision, review in pairs]
        return {"decisions": made} if format_of(question) == "batched" else made[0]
    return [
        {
            "type": _INBOX[decision.choice],
            "args": {"edit": {"action": review.name, "args": decision.args}, "respond": decision.message}.get(
                decision.choice
            ),
        }
        for decision, review in pairs
    ]


def _violation(question: Question, value: Any) -> str | None:
    if not isinstance(question.schema, dict):
        return None
    schema = question.schema
    if format_of(question) == "per_call" and (branch := _branches(schema).get(value["type"])):
        # Against all decisions at once, the only complaint would be that it is none of them.
        schema = branch | {"$defs": schema.get("$defs", {})}
    return answer_schemas.violation(schema, plain(value))


def _problem(question: Question, value: Any) -> str | None:
    form, asked = format_of(question), reviews(question)
    if form is None:
        return _violation(question, value)
    shapes = {
        "batched": '{"decisions": [{"type": ...}, ...]}',
        "per_call": '{"type": ...}',
        "inbox": '[{"type": ...}]',
    }
    decisions: Any = value.get("decisions") if form == "batched" and isinstance(value, dict) else value
    decisions = [value] if form == "per_call" or (form == "inbox" and isinstance(value, dict)) else decisions
    if not _all_dicts(decisions, "type") or (form == "batched" and not isinstance(value, dict)):
        return f"it must look like {shapes[form]}"
    if len(decisions) != len(asked):
        return f"it has {len(decisions)} decisions for {len(asked)} actions"
    for decision, review in zip(decisions, asked, strict=True):
        allowed = [_INBOX[choice] if form == "inbox" else choice for choice in review.choices]
        edited = decision.get("args" if form == "inbox" else "edited_action")
        if decision["type"] not in allowed:
            return f"`{review.name}` allows {', '.join(allowed)}, not {brief(decision['type'])}"
        is_whole = isinstance(edited, dict) and isinstance(edited.get("args"), dict)
        if decision["type"] == "edit" and not (is_whole and (form == "inbox" or "name" in edited)):
            return f"the edit of `{review.name}` needs the action's name and a dict of `args`"
        if decision["type"] in ("respond", "response") and not decision.get(
            "args" if form == "inbox" else "message"
        ):
            return f"the response to `{review.name}` needs a message"
    return _violation(question, value)


def check(question: Question, value: Any) -> None:
    """A malformed answer is stored before the node rejects it, and would then block the right one."""
    if problem := _problem(question, value):
        raise ForkpointError(f"That answer does not fit the question of `{question.node}`: {problem}.")
