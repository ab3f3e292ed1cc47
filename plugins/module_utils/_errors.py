"""Failures that a user is meant to read. Like every name here that starts with an underscore, this is private."""

from __future__ import annotations

from typing import Any


class ReportedError(Exception):
    """Its text names the cause and the remedy; `details` join the module's result."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class NodePoolError(ReportedError):
    """The work has failed, and whoever catches this may tidy up."""


class InputError(NodePoolError):
    """Something the user supplied is wrong."""


class MissingLibraryError(InputError):
    def __init__(self, package: str) -> None:
        super().__init__(f"The Python library {package} is missing.")
        self.package = package


class TimedOutError(NodePoolError):
    """A wait outlasted its deadline."""


class MustStopError(ReportedError):
    """This run may write nothing more, not even to tidy up: it was cancelled or has lost the lock."""
