"""Sends a changed prompt the way that the app sent its own: same client, address, headers and timeouts."""

import functools
import json
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from langchain_core.messages import AIMessage

from forkpoint import background
from forkpoint.prompts.prompt import Prompt
from forkpoint.prompts.providers.formats import ModelRequest, Outcome, ProviderError
from forkpoint.values.secrets import scrub, secrets_in

_OF_ONE_REQUEST = ("content-length", "idempotency-key")


@dataclass(frozen=True)
class HttpSender:
    """One model request as its client was about to send it. It holds the key, so it is never stored."""

    library: ModuleType
    """`httpx` or `httpx2`."""
    client: Any = field(repr=False)
    request: Any = field(repr=False)
    options: dict[str, Any] = field(repr=False)
    """The other arguments of the client's `send`."""
    asked: ModelRequest

    @property
    def keys(self) -> list[str]:
        """For masking: a provider's error may repeat them."""
        return secrets_in({**self.request.headers, **self.request.url.params})

    def send(self, prompt: Prompt) -> AIMessage:
        changed = self.asked.changed_to(prompt)
        try:
            response = self._open_client.send(self._request_for(changed), **self.options | {"stream": False})
            if isinstance(self.client, self.library.AsyncClient):
                # The client's connections belong to the loop on which the node ran.
                response = background.wait(response)
            outcome = changed.outcome(response.status_code, response.content)
        except self.library.TimeoutException as error:
            raise ProviderError(f"The provider did not answer in time ({type(error).__name__}).") from error
        except self.library.RequestError as error:
            outcome = Outcome(None, ProviderError(f"The connection to the provider failed: {error!r}"))
        if outcome.error or outcome.reply is None:
            raise ProviderError(scrub(str(outcome.error), self.keys))
        return outcome.reply

    def _request_for(self, changed: ModelRequest) -> Any:
        sent = self.request
        # Azure takes the model from the path.
        before, after = (f"/deployments/{each.body.get('model')}/" for each in (self.asked, changed))
        return self.library.Request(
            sent.method,
            str(sent.url).replace(before, after),
            headers=[each for each in sent.headers.multi_items() if each[0] not in _OF_ONE_REQUEST],
            content=json.dumps(changed.body).encode(),
            extensions=sent.extensions,
        )

    @functools.cached_property
    def _open_client(self) -> Any:
        """One that was closed, as by `with OpenAI()`, is copied for its proxy and certificates."""
        if not self.client.is_closed:
            return self.client
        is_async = isinstance(self.client, self.library.AsyncClient)
        twin = object.__new__(self.library.AsyncClient if is_async else self.library.Client)
        vars(twin).update(vars(self.client), _state=type(self.client._state).UNOPENED)
        return twin
