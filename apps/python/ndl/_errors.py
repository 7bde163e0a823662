from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._replies import Reply


class Error(Exception):
    """The base of this package's errors."""


class InputError(Error, ValueError):
    """An option is unknown or out of range, or a text cannot be read."""


class ModelError(Error):
    """The model is absent or damaged, or lacks what the call needs."""


class ToolError(Error, ValueError):
    """A tool cannot be declared, or has no function to carry it out."""


class ContextOverflowError(Error):
    """The prompt does not fit in the model's context."""


class StateError(Error):
    """The conversation is busy with another turn, or has no call for a result to answer."""


class AnswerError(Error):
    """The model's answer was cut short or is malformed. `reply` has what it wrote."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message, reply)  # both, so that it can be pickled
        self.reply = reply

    def __str__(self) -> str:
        return str(self.args[0])


class ExtractionError(AnswerError):
    """The model found nothing to extract, or its values were withheld or are not valid."""
