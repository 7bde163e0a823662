"""Between Python's types and JSON. Pydantic writes the schemas and converts the values."""

import functools
import inspect
import json
import math
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any

import docstring_parser
import pydantic
import pydantic_core
from pydantic.fields import FieldInfo

from ._errors import ToolError

Json = dict[str, Any]


def schema_of(kind: type) -> Json:
    try:
        return pydantic.TypeAdapter(kind).json_schema()
    except (pydantic.PydanticUserError, NameError) as error:
        raise ToolError(f"{getattr(kind, '__name__', kind)}: {_first_line(error)}") from error


def parse(kind: type[Any], values: Json) -> Any:
    """Through JSON, so that a strict model takes dates and enums too."""
    return pydantic.TypeAdapter(kind).validate_json(json.dumps(values))


def to_json(value: object) -> bytes:
    try:
        return pydantic_core.to_json(value, inf_nan_mode="strings", serialize_unknown=True)
    except ValueError:  # it holds bytes or a str that are not Unicode
        return json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace")


def describe(source: Callable[..., Any]) -> tuple[Json, Callable[..., Any] | None]:
    """Returns its declaration, and for a function one that takes JSON values as keywords."""
    if isinstance(source, type):
        schema = schema_of(source)
        description = schema.pop("description", source.__doc__ if "$ref" in schema else None)
        return _declare(source.__name__, description, schema), None

    inner = source.func if isinstance(source, functools.partial) else source
    name = getattr(inner, "__name__", "")
    function = inner if inspect.isroutine(inner) else inner.__call__  # type: ignore[operator]
    docstring = docstring_parser.parse(
        inspect.getdoc(function if function.__doc__ else inner) or ""
    )
    try:
        parameters = _parameters_of(source, function)
        notes = {each.arg_name: each.description for each in docstring.params}
        model = _model_of(name, parameters, notes)
    except (pydantic.PydanticUserError, NameError, SyntaxError, TypeError, ValueError) as error:
        raise ToolError(f"{name or source!r}: {_first_line(error)}") from error

    def call(**arguments: Any) -> Any:
        parsed = parse(model, arguments)
        pairs = [
            # Pydantic would give a copy of a plain default.
            (
                each,
                value if each.name in arguments or not _has_plain_default(each) else each.default,
            )
            for each, (_, value) in zip(parameters, parsed, strict=True)
        ]
        return source(
            *(value for each, value in pairs if each.kind == each.POSITIONAL_ONLY),
            **{each.name: value for each, value in pairs if each.kind != each.POSITIONAL_ONLY},
        )

    async def call_async(**arguments: Any) -> Any:
        return await call(**arguments)

    declaration = _declare(name, docstring.description, schema_of(model))
    return declaration, call_async if inspect.iscoroutinefunction(source) else call


def _declare(name: str, description: str | None, schema: Json) -> Json:
    # Titles only repeat the names, and would take up the model's small context.
    schema.pop("title", None)
    for field in schema.get("properties", {}).values():
        field.pop("title", None)
        if isinstance(field.get("default"), float) and not math.isfinite(field["default"]):
            del field["default"]  # which JSON cannot hold
    described = {"description": description.strip()} if description else {}
    return {"name": name, **described, "parameters": schema}


def _has_plain_default(parameter: inspect.Parameter) -> bool:
    return parameter.default is not parameter.empty and not isinstance(parameter.default, FieldInfo)


def _parameters_of(source: Callable[..., Any], function: Any) -> list[inspect.Parameter]:
    """Those that the model may fill in. Only their annotations are evaluated."""
    bound = source.keywords if isinstance(source, functools.partial) else {}
    shown = [
        each
        for each in inspect.signature(source).parameters.values()
        if each.kind != each.VAR_KEYWORD and each.name not in bound
    ]
    for each in shown:
        if each.kind == each.VAR_POSITIONAL:
            raise ValueError(f"a call cannot name *{each.name}; a decorator needs functools.wraps")
        if each.name == "self":
            raise ValueError("it is a method with no object; give OBJECT.METHOD")
    written = {each.name: each.annotation for each in shown if each.annotation is not each.empty}
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    holder = types.SimpleNamespace(__annotations__=written)
    hints = typing.get_type_hints(holder, scope, include_extras=True)
    return [each.replace(annotation=hints.get(each.name, Any)) for each in shown]


def _model_of(
    name: str, parameters: list[inspect.Parameter], notes: dict[str, str | None]
) -> type[pydantic.BaseModel]:
    # The parameters' names are only aliases, since a field cannot be called `json` or `_id`.
    fields: dict[str, Any] = {}
    for place, each in enumerate(parameters):
        note: dict[str, Any] = {"description": notes[each.name]} if notes.get(each.name) else {}
        annotation = Annotated[each.annotation, pydantic.Field(alias=each.name, **note)]  # type: ignore[name-defined]
        fields[f"field{place}"] = (annotation, ... if each.default is each.empty else each.default)
    return pydantic.create_model(name, **fields)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
