"""The ways Forkpoint says no. Every message names the cause and the remedy."""


class ForkpointError(Exception):
    """Base of every refusal."""


class GraphLoadError(ForkpointError):
    """The user's graph could not be imported or built."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        self.traceback = traceback


class MissingSettingsError(ForkpointError):
    """A run would lack context or other values that the app had."""

    def __init__(self, message: str, lacking: str = "") -> None:
        super().__init__(message)
        self.lacking = lacking


class DamagedError(ForkpointError):
    """One stored value cannot be read. The rest of its thread is unaffected."""


class GoneError(ForkpointError):
    """The engine no longer holds the preview, run or other thing that a front's handle names."""


class UnfitError(ForkpointError):
    """The engine cannot be imported in the agent's interpreter."""


class EngineEndedError(ForkpointError):
    """The engine's process ended before it answered."""
