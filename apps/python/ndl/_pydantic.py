"""Between Python's types and JSON. Pydantic writes the schemas and converts the values."""

import functools
import inspect
import json
import typing
from collections.abc import Callable
from typing import Annotated, Any

import docstring_parser
import pydantic
import pydantic_core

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
    return pydantic_core.to_json(value, inf_nan_mode="strings", serialize_unknown=True)


def describe(source: Callable[..., Any]) -> tuple[Json, Callable[..., Any] | None]:
    """Returns its declaration, and for a function one that takes JSON values as keywords."""
    if isinstance(source, type):
        schema = schema_of(source)
        return _declare(source.__name__, schema.pop("description", None), schema), None

    inner = source.func if isinstance(source, functools.partial) else source
    name = getattr(inner, "__name__", "")
    docstring = docstring_parser.parse(inspect.getdoc(inner) or "")
    try:
        parameters = _parameters_of(source, inner)
        notes = {each.arg_name: each.description for each in docstring.params}
        model = _model_of(name, parameters, notes)
    except (pydantic.PydanticUserError, NameError, ValueError) as error:
        raise ToolError(f"{name or source!r}: {_first_line(error)}") from error

    def call(**arguments: Any) -> Any:
        values = [value for _, value in parse(model, arguments)]
        pairs = list(zip(parameters, values, strict=True))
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
    described = {"description": description.strip()} if description else {}
    return {"name": name, **described, "parameters": schema}


def _parameters_of(
    source: Callable[..., Any], inner: Callable[..., Any]
) -> list[inspect.Parameter]:
    """Those that the model may fill in, with their annotations evaluated."""
    bound = source.keywords if isinstance(source, functools.partial) else {}
    function = inner if inspect.isroutine(inner) else inner.__call__  # type: ignore[operator]
    hints = typing.get_type_hints(function, include_extras=True)
    return [
        each.replace(annotation=hints.get(each.name, Any))
        for each in inspect.signature(source).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in bound
    ]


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
