"""What is declared for a tool, and what its function is then given."""

import datetime
import enum
import functools
import json
import math
from typing import Annotated

import pytest
from home import TIMER, TIMER_CALL, set_timer
from pydantic import BaseModel, Field

import ndl


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Guest(BaseModel):
    name: str


def book(day: datetime.date, /, guests: "list[Guest]", *, size: Size = Size.SMALL, json=None):
    """Book a table.

    Args:
        day: when to come
    """
    return day, guests, size, json


def test_a_functions_declaration():
    declared = ndl.tool(book).declaration
    assert (declared["name"], declared["description"]) == ("book", "Book a table.")
    parameters = declared["parameters"]
    assert list(parameters["properties"]) == ["day", "guests", "size", "json"]
    assert parameters["required"] == ["day", "guests"]
    day = {"type": "string", "format": "date", "description": "when to come"}
    assert parameters["properties"]["day"] == day
    minutes = ndl.tool(set_timer).declaration["parameters"]["properties"]["minutes"]
    assert minutes == {"type": "integer", "minimum": 1, "maximum": 180}


def test_a_function_gets_the_types_that_it_names():
    got = ndl.tool(book).function(day="2027-01-05", guests=[{"name": "Ana"}], size="large")
    assert got == (datetime.date(2027, 1, 5), [Guest(name="Ana")], Size.LARGE, None)


def test_a_field_may_be_the_default_or_the_annotation():
    def fan(
        on: Annotated[bool, Field(description="a")], speed: int = Field(2, le=3, description="b")
    ):
        return on, speed

    made = ndl.tool(fan)
    assert made.declaration["parameters"]["properties"] == {
        "on": {"type": "boolean", "description": "a"},
        "speed": {"type": "integer", "default": 2, "maximum": 3, "description": "b"},
    }
    assert made.function(on=True) == (True, 2)


def test_what_is_bound_is_not_the_models_to_fill_in():
    class Kitchen:
        def heat(self, oven: object, degrees: int, token: str):
            return oven, degrees, token

    made = ndl.tool(functools.partial(Kitchen().heat, "oven", token="secret"))
    assert list(made.declaration["parameters"]["properties"]) == ["degrees"]
    assert made.function(degrees=180) == ("oven", 180, "secret")


def test_what_the_model_never_sees_is_left_as_it_is():
    shared = []

    def note(text: "str", db: "Absent", notes: list = shared, most: float = math.inf) -> "Absent":  # noqa: F821
        notes.append(text)

    made = ndl.tool(functools.partial(note, db=None))
    json.dumps(made.declaration, allow_nan=False)
    made.function(text="milk")
    made("eggs")
    assert shared == ["milk", "eggs"]


def test_seconds_are_not_made_up(model):
    def set_alarm(time: datetime.time):
        """Set an alarm"""

    assert model.ask("set an alarm for 07:30", [set_alarm]).calls[0].arguments == {
        "time": "07:30:00"
    }


class Timer(BaseModel):
    """Start a countdown"""

    minutes: int


SCHEMA = {"type": "object", "properties": {"minutes": {"type": "integer"}}, "required": ["minutes"]}
DECLARED = {"name": "set_timer", "description": "Start a countdown"}


@pytest.mark.parametrize(
    "tool",
    [
        ndl.tool(Timer, name="set_timer"),
        DECLARED | {"parameters": SCHEMA},
        DECLARED | {"input_schema": SCHEMA},
        {"type": "function", "function": DECLARED | {"parameters": SCHEMA}},
    ],
)
def test_models_and_schemas_are_tools(model, tool):
    assert model.ask(TIMER, [tool]).calls == [TIMER_CALL]


def takes_a_file(file: type(ndl)): ...
def takes_the_unknown(what: "Absent"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("tools", "mention"),
    [
        (set_timer, "expected a list"),
        ([5], "found 5"),
        ([lambda: None], "no name"),
        ([set_timer, set_timer], "two tools are named set_timer"),
        ([lambda *numbers: None], "cannot name"),
        ([lambda self: None], "no object"),
        ([takes_a_file], "takes_a_file"),
        ([takes_the_unknown], "Absent"),
    ],
)
def test_what_cannot_be_a_tool(model, tools, mention):
    with pytest.raises(ndl.ToolError, match=mention):
        model.ask(TIMER, tools)
