"""The known formats of `interrupt()`: what each asks, and how a valid answer to it is built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import Field
from forkpoint.history.questions import Question
from forkpoint.travel import answer_schemas
from forkpoint.values.plain import brief, plain, text_of

_KINDS = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean"}
_NULL = {"type": "null"}
CHOICES = ("approve", "edit", "reject", "respond")
_INBOX = {"approve": "accept", "edit": "edit", "reject": "ignore", "respond": "response"}
_INBOX_FLAGS = dict(
    zip(CHOICES, ("allow_accept", "allow_edit", "allow_ignore", "allow_respond"), strict=True)
)
_SHAPES = {
    "batched": '{"decisions": [{"type": ...}, ...]}',
    "per_call": '{"type": ...}',
    "inbox": '[{"type": ...}]',
}


@dataclass(frozen=True)
class Review:
    """One action that waits for a person's decision."""

    name: str
    args: Any
    description: str
    choices: tuple[str, ...]
    fields: tuple[Field, ...] = ()
    """The arguments that an edit must fit, where the question says."""
    takes_reason: bool = True
    """Agent Inbox has no place for the reason of a rejection."""


@dataclass(frozen=True)
class Decision:
    choice: str
    args: Any = None
    """For `edit`."""
    message: str = ""
    """For `reject` and `respond`."""
    tool: str = ""
    """For an `edit` that calls another tool than the one under review."""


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
    options = schema.get("anyOf")
    if isinstance(options, list) and len(options) == 2 and options.count(_NULL) == 1:
        return replace(field_of(name, options[1 - options.index(_NULL)]), is_optional=True)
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
        choices = [choice for choice, flag in _INBOX_FLAGS.items() if flags.get(flag)]
        found.append(replace(_review(action, choices), takes_reason=False))
    return found


def can_approve(found: Sequence[Review]) -> bool:
    """Agent Inbox also carries plain questions, which take only a response."""
    return any("approve" in review.choices for review in found)


def _review(action: Mapping[str, Any], allowed: Any) -> Review:
    choices = tuple(choice for choice in CHOICES if isinstance(allowed, list | tuple) and choice in allowed)
    return Review(
        str(action["name"]), action.get("args") or {}, str(action.get("description") or ""), choices
    )


def _middleware(decision: Decision, name: str) -> dict[str, Any]:
    if decision.choice == "edit":
        return {"type": "edit", "edited_action": {"name": decision.tool or name, "args": decision.args}}
    has_message = decision.choice == "respond" or (decision.choice == "reject" and decision.message)
    return {"type": decision.choice} | ({"message": decision.message} if has_message else {})


def _inbox(decision: Decision, name: str) -> dict[str, Any]:
    if decision.choice == "reject" and decision.message:
        raise ForkpointError(f"Agent Inbox sends no reason with a rejection. Respond to `{name}` instead.")
    given = {"edit": {"action": decision.tool or name, "args": decision.args}, "respond": decision.message}
    return {"type": _INBOX[decision.choice], "args": given.get(decision.choice)}


def answer_for(question: Question, decisions: Sequence[Decision]) -> Any:
    """The value to answer with, given a decision for each of the question's reviews."""
    form, pairs = format_of(question), zip(decisions, reviews(question), strict=True)
    made = [(_inbox if form == "inbox" else _middleware)(decision, review.name) for decision, review in pairs]
    return {"decisions": made} if form == "batched" else made[0] if form == "per_call" else made


def _listed(form: str, value: Any) -> Any:
    """The list of decisions in an answer, if it is well formed."""
    if form == "batched":
        return value.get("decisions") if isinstance(value, dict) else None
    return [value] if form == "per_call" or isinstance(value, dict) else value


def _decision_in(item: Mapping[str, Any], *, is_inbox: bool) -> Decision:
    choice = next(each for each in CHOICES if item["type"] == (_INBOX[each] if is_inbox else each))
    if choice == "edit":
        edited = item["args" if is_inbox else "edited_action"]
        return Decision(choice, edited["args"], tool=str(edited.get("action" if is_inbox else "name") or ""))
    has_message = choice == "respond" or (choice == "reject" and not is_inbox)
    said = item.get("args" if is_inbox else "message") if has_message else None
    return Decision(choice, message=text_of(said or ""))


def decisions_of(question: Question) -> list[Decision]:
    """What it was answered, one for each review. Empty if it has no answer that fits a known format."""
    form = format_of(question)
    if form is None or _misfit(question, form, question.answer):
        return []
    return [_decision_in(item, is_inbox=form == "inbox") for item in _listed(form, question.answer)]


def _violation(question: Question, value: Any) -> str | None:
    if not isinstance(question.schema, dict):
        return None
    schema = question.schema
    if format_of(question) == "per_call" and (branch := _branches(schema).get(value["type"])):
        # Against all decisions at once, the only complaint would be that it is none of them.
        schema = branch | {"$defs": schema.get("$defs", {})}
    return answer_schemas.violation(schema, plain(value))


def _misfit(question: Question, form: str, value: Any) -> str | None:
    asked, decisions = reviews(question), _listed(form, value)
    if not _all_dicts(decisions, "type"):
        return f"it must look like {_SHAPES[form]}"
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
    return None


def check(question: Question, value: Any) -> None:
    """A malformed answer is stored before the node rejects it, and would then block the right one."""
    form = format_of(question)
    if problem := (form and _misfit(question, form, value)) or _violation(question, value):
        raise ForkpointError(f"That answer does not fit the question of {question.asker}: {problem}.")
