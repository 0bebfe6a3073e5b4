"""A chat model that follows a script, with fresh ids for its messages and calls as a real one has."""

import uuid

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


def call(name, **args):
    return {"name": name, "args": args}


class Scripted(BaseChatModel):
    """Its nth reply since the user's last message is `turns[n]`: a list of calls, or text.

    Text ends with all tool results since that message, so a wrong result shows in the final reply.
    """

    role: str
    turns: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **settings):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **settings):
        asked = max(n for n, message in enumerate(messages) if message.type == "human")
        since = messages[asked + 1 :]
        own = [message for message in since if message.response_metadata.get("model_name") == self.role]
        turn = self.turns[min(len(own), len(self.turns) - 1)]
        about = {
            "response_metadata": {"model_name": self.role},
            "usage_metadata": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15},
        }
        if isinstance(turn, str):
            results = " | ".join(message.text for message in since if message.type == "tool")
            reply = AIMessage(f"{turn}: {results}", **about)
        else:
            calls = [each | {"id": f"call_{uuid.uuid4().hex[:12]}"} for each in turn]
            reply = AIMessage("", tool_calls=calls, **about)
        return ChatResult(generations=[ChatGeneration(message=reply)])
