"""Tools, from functions, Pydantic models and schemas."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ._errors import ToolError


@dataclass(frozen=True)
class Tool:
    """A declaration in any API's form, and the function that a run calls with its arguments."""

    declaration: Mapping[str, Any]
    function: Callable[..., Any] | None = None
    _source: Callable[..., Any] | None = field(default=None, repr=False)  # of ndl.tool()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Calls what it was made from, so that `ndl.tool` can be a decorator."""
        if (source := self._source or self.function) is None:
            raise ToolError(f"{self.name} has no function")
        return source(*arguments, **keywords)

    @property
    def name(self) -> str | None:
        return self.declaration.get("function", self.declaration).get("name")  # type: ignore[no-any-return]


Tools: TypeAlias = Iterable[Callable[..., Any] | Mapping[str, Any] | Tool] | Mapping[str, Any] | str
"""Functions, Pydantic models, declarations and Tools; or a tool list, parsed or as JSON text."""


def tool(
    source: Callable[..., Any],
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool | None = None,
    destructive: bool = False,
) -> Tool:
    """Declares a function or a Pydantic model.

    A tool that is `read_only` may be called for a question. One that is `destructive` is carried
    out only if a run's `confirm` allows it.
    """
    from ._pydantic import describe  # Pydantic is slow to import, and schemas do not need it

    if isinstance(source, Tool):
        raise ToolError(f"{source.name} is already a Tool; give its function")
    declaration, function = describe(source)
    hints = {"readOnlyHint": read_only, "destructiveHint": destructive or None}
    annotations = {key: value for key, value in hints.items() if value is not None}
    given = {"name": name, "description": description, "annotations": annotations}
    declaration |= {key: value for key, value in given.items() if value}
    if not name and not declaration["name"].isidentifier():
        raise ToolError(f"{source!r} has no name; give it one with ndl.tool(..., name=...)")
    return Tool(declaration, function, source)


class Toolset:
    """A conversation's tools: their options for libndl, and their functions by name."""

    def __init__(self, tools: Tools | None) -> None:
        self.options: dict[str, object] = {"tools": tools}
        self.functions: dict[str | None, Callable[..., Any] | None] = {None: None}
        if tools is None or isinstance(tools, str | Mapping):
            return
        if not isinstance(tools, Iterable):
            raise ToolError(f"found {tools!r}; expected a list of tools")
        listed = [_as_tool(each) for each in tools]
        self.options = {"tools": [dict(each.declaration) for each in listed]}
        self.functions = {each.name: each.function for each in listed}
        if len(self.functions) < len(listed) and None not in self.functions:
            names = [each.name for each in listed]
            raise ToolError(f"two tools are named {max(names, key=names.count)}")
        # Pydantic reads times with or without an offset from UTC, where a schema demands one.
        if listed and all(each._source for each in listed):
            self.options["local_times"] = True

    def expect_functions(self) -> None:
        for name, function in self.functions.items():
            if function is None or name is None:
                raise ToolError(
                    f"nothing would carry out {name or 'these tools'}; "
                    "give a function, or ndl.Tool(declaration, function)"
                )


def _as_tool(given: object) -> Tool:
    if isinstance(given, Tool):
        return given
    if isinstance(given, Mapping):
        return Tool(given)
    if callable(given):
        return tool(given)
    raise ToolError(f"found {given!r}; expected a function, a Pydantic model or a declaration")
