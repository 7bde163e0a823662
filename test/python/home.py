"""Tools that the demo knows."""

from typing import Annotated, Literal

from pydantic import Field

import ndl

TIMER = "set a timer for 5 minutes"
TIMER_CALL = ndl.Call("set_timer", {"minutes": 5})
LIGHT = "turn on the kitchen light"
LIGHT_CALL = ndl.Call("set_light", {"room": "kitchen", "on": True})


def set_timer(minutes: Annotated[int, Field(ge=1, le=180)], label: str | None = None) -> dict:
    """Start a countdown"""
    return {"ok": True}


def set_light(room: Literal["kitchen", "bedroom", "hall", "office", "garage"], on: bool) -> dict:
    """Switch or dim a light"""
    return {"ok": True}


def as_timer(function, **hints):
    return ndl.tool(function, name="set_timer", description="Start a countdown", **hints)


TOOLS = [set_light, set_timer]
