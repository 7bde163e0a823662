"""The options of the C API, which checks them. One that is None counts as absent."""

from os import PathLike
from typing import Literal, TypedDict


class ModelOptions(TypedDict, total=False):
    threads: int | None
    chunk: int | None
    kv_window: int | None
    kernels: str | None
    exact: bool | None
    prefix_cache: str | PathLike[str] | None


class TurnOptions(TypedDict, total=False):
    guard: Literal["off", "on", "strict"] | None
    now: str | None
    tell_date: bool | None
    min_confidence: float | None
    max_new_tokens: int | None
    think: Literal["auto", "on", "off"] | None
    grammar: bool | None
    explain: bool | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None


class ConversationOptions(TurnOptions, total=False):
    system: str | None
    tool_style: Literal["tidy", "vendor", "verbatim"] | None
    local_times: bool | None
    max_tools: int | None
