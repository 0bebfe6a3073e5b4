"""What Forkpoint needs from a checkpoint store. Every kind of source implements this."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from langgraph.checkpoint.base import BaseCheckpointSaver

from forkpoint.sources.rows import Changes, Decode, Keys, Write
from forkpoint.sources.sieve import Clue, Sieve


class RunSettings(NamedTuple):
    """What the app's run was given, secrets included."""

    context: dict[str, Any]
    configurable: dict[str, Any]


class Reader(ABC):
    """Reads the threads of one store. No method decodes more than its name says."""

    @property
    def location(self) -> str:
        """The file, for an error about a damaged row. Empty if there is none."""
        return ""

    @abstractmethod
    def version(self) -> Hashable:
        """Changes whenever anything in the store may have changed. Must be cheap."""

    @abstractmethod
    def stamp(self, thread: str) -> Hashable:
        """Changes whenever this thread has changed."""

    @abstractmethod
    def namespaces(self, thread: str) -> list[str]: ...

    @abstractmethod
    def links(self, thread: str, ns: str) -> list[tuple[str, str | None]]:
        """Each checkpoint's id and its parent's, oldest first."""

    @abstractmethod
    def metadata(self, thread: str, ns: str, ids: Collection[str]) -> dict[str, dict[str, Any]]: ...

    @abstractmethod
    def writes(self, thread: str, ns: str, ids: Collection[str] | None = None) -> list[Write]:
        """The writes on these checkpoints, or on all of the namespace, in any order."""

    @abstractmethod
    def checkpoints(self, thread: str, ns: str, ids: Sequence[str], keys: Keys) -> Iterator[Decode]:
        """One for each id, in turn. The store may read ahead, and may leave out the state's other keys."""


class Source(Reader):
    """The user's store. Only `writer` can change it."""

    identity: str
    """Tells this store from others in a workspace. Never holds a password."""
    former_identities: tuple[str, ...] = ()
    """Others under which a workspace may hold this store's branches."""
    label: str
    is_writable = False

    @abstractmethod
    def heads(self) -> Iterator[tuple[str, str]]:
        """Each thread's id and its newest checkpoint's, most recently written first."""

    def pulse(self, newest: int) -> object:
        """Changes when one of so many newest threads does. It is asked at each poll."""
        heads = [*itertools.islice(self.heads(), newest)]
        # A task can fail or ask without adding a checkpoint, which only a thread's stamp shows.
        return heads, [self.stamp(thread) for thread, _ in heads[:3]]

    def changes(self, mark: str | None) -> Changes:
        """Since an earlier answer's mark. A thread that was deleted may show only in `heads`."""
        return Changes(None, "")

    def batch(self, threads: Collection[str]) -> "Source":
        """A source that has at least these threads, read in as few queries as the store allows."""
        return self

    def read_ahead(self, heads: Mapping[str, str]) -> None:
        """Is told the threads whose newest checkpoints, without their states, are about to be read."""
        return None

    def glance(self, thread: str) -> tuple[str, Any] | None:
        """The thread's status and first values, where reading its steps for a list would be slow."""
        return None

    def graph_id(self, thread: str) -> str | None:
        """The name of the graph that wrote the thread, where the store records it."""
        return None

    def run_settings(self, thread: str, metadata: Mapping[str, Any]) -> RunSettings | None:
        """Those of the run that wrote the checkpoint with this metadata, where the store records them."""
        return None

    def as_of_now(self, thread: str) -> "Source":
        """A source for runs to read this thread from. It need not show what is written later."""
        return self

    def clues(self, threads: Collection[str], sieve: Sieve) -> list[Clue] | None:
        """What passes in these threads, or None if the store cannot sift.

        Writes explain most threads. One that forks, was updated or lacks writes has its states sifted too.
        """
        return None

    def writer(self, serde: Any) -> AbstractContextManager[BaseCheckpointSaver[Any]]:
        """A saver whose writes commit together, while no one else can write."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None: ...
