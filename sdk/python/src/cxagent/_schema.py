"""Makes JSON Schemas of Python's types, and values of those types from JSON."""

from __future__ import annotations

import dataclasses
import enum
import json
import types
import typing
from collections import abc
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from ._wire import Json

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", types.NoneType: "null"}


class Converter(NamedTuple):
    schema: Json
    parse: Callable[[Any], Any]
    """Raises `ValueError` for a value that doesn't fit the schema."""


class Field(NamedTuple):
    name: str
    kind: Any
    is_required: bool


def converter_of_type(kind: Any) -> Converter:
    builder = _Builder()
    return builder.finish(builder.of_type(kind))


def converter_of_fields(fields: list[Field]) -> Converter:
    builder = _Builder()
    return builder.finish(builder.of_fields(fields, dict))


class _Builder:
    def __init__(self) -> None:
        self._definitions: Json = {}
        self._open_classes: list[type] = []

    def finish(self, root: Converter) -> Converter:
        if not self._definitions:
            return root
        return Converter(root.schema | {"$defs": self._definitions}, root.parse)

    def of_type(self, kind: Any) -> Converter:
        kind = types.NoneType if kind is None else kind
        origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
        if origin in (Annotated, typing.Required, typing.NotRequired):
            return _described(self.of_type(arguments[0]), arguments[1:])
        if kind is Any:
            return Converter({}, lambda value: value)
        if kind in SCALARS:
            return _scalar(kind)
        if kind is Path:
            return Converter({"type": "string"}, lambda value: Path(_expect(value, str)))
        if origin is Literal:
            return _choice([(value, value) for value in arguments])
        if origin in (typing.Union, types.UnionType):
            return _union([self.of_type(argument) for argument in arguments])
        if origin in (list, abc.Sequence):
            return _list(self.of_type(arguments[0] if arguments else Any))
        if origin in (dict, abc.Mapping) and arguments[:1] in ((), (str,)):
            return _dict(self.of_type(arguments[1] if arguments else Any))
        if isinstance(kind, enum.EnumType):
            members: list[Any] = list(kind)
            return _choice([(member.value, member) for member in members])
        if hasattr(kind, "model_json_schema"):
            return self._of_model(kind)
        if dataclasses.is_dataclass(kind) or typing.is_typeddict(kind):
            return self._of_class(kind)
        raise TypeError(f"{kind!r} has no JSON Schema here; put it in a pydantic model")

    def of_fields(self, fields: list[Field], build: Callable[..., Any]) -> Converter:
        converters = {field.name: self.of_type(field.kind) for field in fields}
        required = [field.name for field in fields if field.is_required]

        def parse(value: Any) -> Any:
            if unknown := [name for name in _expect(value, dict) if name not in converters]:
                raise ValueError(f"unknown: {', '.join(unknown)}")
            if missing := [name for name in required if name not in value]:
                raise ValueError(f"missing: {', '.join(missing)}")
            return build(**{name: _parse_at(name, converters[name], value[name]) for name in value})

        schema = {
            "type": "object",
            "properties": {name: converter.schema for name, converter in converters.items()},
            "required": required,
            "additionalProperties": False,
        }
        return Converter(schema, parse)

    def _of_class(self, kind: Any) -> Converter:
        if kind in self._open_classes:
            raise TypeError(f"{kind.__name__} holds itself; make it a pydantic model")
        self._open_classes.append(kind)
        converter = self.of_fields(_fields_of(kind), kind)
        self._open_classes.pop()
        return converter

    def _of_model(self, model: Any) -> Converter:
        schema = dict(model.model_json_schema())
        # A model's references start at the root, so its definitions must move there.
        for name, definition in schema.pop("$defs", {}).items():
            if self._definitions.setdefault(name, definition) != definition:
                raise TypeError(f"two different models are called {name}; rename one")
        # A strict model takes a date as a string only from JSON.
        return Converter(schema, lambda value: model.model_validate_json(json.dumps(value)))


def _fields_of(kind: Any) -> list[Field]:
    hints = typing.get_type_hints(kind, include_extras=True)
    fields = []
    if typing.is_typeddict(kind):
        for name, hint in hints.items():
            # `__required_keys__` misses these marks where annotations are strings.
            mark = typing.get_origin(hint)
            is_listed = name in kind.__required_keys__ and mark is not typing.NotRequired
            fields.append(Field(name, hint, is_listed or mark is typing.Required))
        return fields
    for field in dataclasses.fields(kind):
        if field.init:
            is_required = field.default is field.default_factory is dataclasses.MISSING
            fields.append(Field(field.name, hints[field.name], is_required))
    return fields


def _described(inner: Converter, notes: tuple[Any, ...]) -> Converter:
    if not notes:
        return inner
    if not all(isinstance(note, str) for note in notes):
        raise TypeError("Annotated takes only a description; put constraints in a pydantic model")
    return Converter(inner.schema | {"description": " ".join(notes)}, inner.parse)


def _scalar(kind: Any) -> Converter:
    def parse(value: Any) -> Any:
        # JSON has one type of number, so 1 is a float too, and 1.0 an integer.
        if kind is float and type(value) is int:
            return float(value)
        if kind is int and type(value) is float and value.is_integer():
            return int(value)
        return _expect(value, kind)

    return Converter({"type": SCALARS[kind]}, parse)


def _choice(options: list[tuple[Any, Any]]) -> Converter:
    words = [word for word, _ in options]

    def parse(value: Any) -> Any:
        for word, meaning in options:
            if type(word) is type(value) and word == value:
                return meaning
        raise ValueError(f"expected one of {json.dumps(words)}")

    kinds = {SCALARS[type(word)] for word in words}
    return Converter({"enum": words} | ({"type": kinds.pop()} if len(kinds) == 1 else {}), parse)


def _union(variants: list[Converter]) -> Converter:
    def parse(value: Any) -> Any:
        problems = []
        for variant in variants:
            try:
                return variant.parse(value)
            except ValueError as error:
                problems.append(str(error))
        raise ValueError(", or ".join(problems))

    return Converter({"anyOf": [variant.schema for variant in variants]}, parse)


def _list(item: Converter) -> Converter:
    def parse(value: Any) -> Any:
        return [_parse_at(index, item, it) for index, it in enumerate(_expect(value, list))]

    return Converter({"type": "array", "items": item.schema}, parse)


def _dict(item: Converter) -> Converter:
    def parse(value: Any) -> Any:
        return {key: _parse_at(key, item, it) for key, it in _expect(value, dict).items()}

    return Converter({"type": "object", "additionalProperties": item.schema}, parse)


def _expect(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        names: dict[Any, str] = {**SCALARS, list: "array", dict: "object"}
        raise ValueError(f"expected {names[kind]}")
    return value


def _parse_at(place: str | int, converter: Converter, value: Any) -> Any:
    try:
        return converter.parse(value)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error
