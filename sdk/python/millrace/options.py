"""A step's `with` as a dataclass, whose JSON Schema is derived from its annotations.

Fields may be `bool`, `int`, `float`, `str`, `Literal`, `list`, `dict`, unions, `Any` and other dataclasses.
"""

import copy
import dataclasses
import types
import typing
from typing import Any, TypeVar

from .errors import Invalid

T = TypeVar("T")

_JSON_TYPES: dict[Any, str] = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


@dataclasses.dataclass
class NoOptions:
    """The options of a plugin that has none."""


def option(default: T, description: str, **keywords: Any) -> T:
    """A field with a default and documentation. `keywords` are JSON Schema's, such as `minimum=0`."""
    schema = {"description": description, **keywords}
    return dataclasses.field(default_factory=lambda: copy.deepcopy(default), metadata={"schema": schema})


def schema_of(annotation: Any) -> dict[str, Any]:
    """The JSON Schema of what `parse` takes."""
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if annotation is Any:
        return {}
    if annotation in _JSON_TYPES:
        return {"type": _JSON_TYPES[annotation]}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [schema_of(argument) for argument in arguments]}
    if origin is list:
        return {"type": "array", "items": schema_of(arguments[0] if arguments else Any)}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema_of(arguments[1] if arguments else Any)}
    if not dataclasses.is_dataclass(annotation):
        raise TypeError(f"an option cannot be of type {annotation}")

    hints, properties, required = typing.get_type_hints(annotation), {}, []
    for field in dataclasses.fields(annotation):
        properties[field.name] = {**schema_of(hints[field.name]), **field.metadata.get("schema", {})}
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if default is dataclasses.MISSING:
            required.append(field.name)
        elif not dataclasses.is_dataclass(default):
            properties[field.name]["default"] = default
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def parse(annotation: Any, value: Any) -> Any:
    """Builds the dataclasses in `annotation` from JSON. millrace has checked it against the schema."""
    origin, arguments = _parts(annotation)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation) and isinstance(value, dict):
        hints = typing.get_type_hints(annotation)
        try:
            return annotation(**{name: parse(hints.get(name), item) for name, item in value.items()})
        except TypeError as error:
            raise Invalid(f"invalid options: {error}") from None
    if origin in (typing.Union, types.UnionType) and isinstance(value, list | dict):
        for argument in arguments:
            if _has_shape(argument, value):
                return parse(argument, value)
        raise Invalid(f"invalid options: {value} is not a {annotation}")
    if origin is list and isinstance(value, list):
        return [parse(arguments[0], item) for item in value]
    if origin is dict and isinstance(value, dict):
        return {name: parse(arguments[1], item) for name, item in value.items()}
    return value


def _has_shape(annotation: Any, value: Any) -> bool:
    """Whether `value` has the types, fields and `Literal` tags of `annotation`."""
    origin, arguments = _parts(annotation)
    if origin is typing.Literal:
        return value in arguments
    if origin in (typing.Union, types.UnionType):
        return any(_has_shape(argument, value) for argument in arguments)
    if origin is list:
        return isinstance(value, list) and all(_has_shape(arguments[0], item) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_has_shape(arguments[1], item) for item in value.values())
    if dataclasses.is_dataclass(annotation) and isinstance(value, dict):
        schema, hints = schema_of(annotation), typing.get_type_hints(annotation)
        has_fields = set(schema["required"]) <= value.keys() <= schema["properties"].keys()
        return has_fields and all(_has_shape(hints[name], item) for name, item in value.items())
    if annotation in (int, float):
        # To JSON Schema, 2 and 2.0 are the same number.
        return type(value) in (int, float) and (annotation is float or value % 1 == 0)
    return annotation is Any or isinstance(value, annotation)


def _parts(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """A generic type's origin and arguments. A bare `typing.List` or `typing.Dict` holds anything."""
    return typing.get_origin(annotation), typing.get_args(annotation) or (Any, Any)
