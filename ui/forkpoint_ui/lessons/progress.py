"""A learner's way through a lesson, for the parts of the page that do not yet send requests."""

from forkpoint.service.handlers.lessons import Course

__all__ = ["Course"]
