"""Turns requests into tool calls, with a Needle model that runs in this process.

import ndl

def set_timer(minutes: int) -> str:
    '''Start a countdown'''
    return f"{minutes} minutes, starting now"

model = ndl.Model("demo")
model.ask("set a timer for 5 minutes", tools=[set_timer]).calls[0].arguments
model.run("set a timer for 5 minutes", tools=[set_timer]).text
"""

from ._conversation import Conversation
from ._errors import (
    AnswerError,
    ContextOverflowError,
    Error,
    ExtractionError,
    InputError,
    ModelError,
    StateError,
    ToolError,
)
from ._model import Model
from ._native import version as _version
from ._options import ConversationOptions, ModelOptions, TurnOptions
from ._replies import Call, CallResult, Correction, Reply, Step, Text, Transcript, Withheld
from ._stream import Stream
from ._tools import Tool, Tools, tool

__version__ = _version()
__all__ = [
    "AnswerError",
    "Call",
    "CallResult",
    "ContextOverflowError",
    "Conversation",
    "ConversationOptions",
    "Correction",
    "Error",
    "ExtractionError",
    "InputError",
    "Model",
    "ModelError",
    "ModelOptions",
    "Reply",
    "StateError",
    "Step",
    "Stream",
    "Text",
    "Tool",
    "ToolError",
    "Tools",
    "Transcript",
    "TurnOptions",
    "Withheld",
    "tool",
]
