"""Converts between the generated dataclasses and the JSON on the socket."""

from __future__ import annotations

import dataclasses
import functools
import os
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, Literal, TypeVar

T = TypeVar("T")
Json = dict[str, Any]
Decoder = Callable[[Any], Any]


@dataclasses.dataclass
class Shape:
    """The base of every generated class."""

    def __repr__(self) -> str:
        fields = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({', '.join(fields)})"

    def to_json(self) -> Json:
        """This value as the protocol writes it, ready for `json.dumps`."""
        json = {}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is dataclasses.MISSING:
                json[wire_name(field.name)] = encode(value)
        return json


class Request(Shape, Generic[T]):
    """The parameters of a method whose reply is a `T`."""

    METHOD: ClassVar[str]


def reply_type(request: Request[Any]) -> Any:
    (base,) = vars(type(request))["__orig_bases__"]
    return typing.get_args(base)[0]


@functools.cache
def wire_name(attribute: str) -> str:
    first, *others = attribute.split("_")
    return first + "".join(word.capitalize() for word in others)


def encode(value: Any) -> Any:
    if isinstance(value, Shape):
        return value.to_json()
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value


def params(**arguments: Any) -> Json:
    """Keyword arguments as the parameters of a method, without those that are `None`."""
    return {wire_name(name): encode(it) for name, it in arguments.items() if it is not None}


def decode(kind: Any, json: Any) -> Any:
    return _decoder(kind)(json)


@functools.cache
def _decoder(kind: Any) -> Decoder:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return _union_decoder([it for it in arguments if it is not types.NoneType])
    if origin is list:
        item = _decoder(arguments[0])
        return lambda json: [item(it) for it in json or ()]
    if origin is dict:
        item = _decoder(arguments[1])
        return lambda json: {key: item(it) for key, it in (json or {}).items()}
    if isinstance(kind, type) and issubclass(kind, Shape):
        return functools.partial(_decode_shape, kind)
    return lambda json: json


def _union_decoder(variants: list[Any]) -> Decoder:
    if len(variants) == 1 or typing.get_origin(variants[0]) is Literal:
        only = _decoder(variants[0])
        return lambda json: None if json is None else only(json)
    by_type = {variant.type: variant for variant in variants}

    def decode_variant(json: Json | None) -> Any:
        if json is None:
            return None
        if json["type"] in by_type:
            return _decode_shape(by_type[json["type"]], json)
        if "unknown" in by_type:
            return _decode_shape(by_type["unknown"], json | {"type": "unknown", "fields": json})
        return json

    return decode_variant


def _decode_shape(kind: Any, json: Json | None) -> Any:
    # An older daemon lacks some fields, even required ones, and they become empty or `None`.
    if json is None:
        return None
    return kind(**{name: decoder(json.get(key)) for name, key, decoder in _fields(kind)})


@functools.cache
def _fields(kind: Any) -> list[tuple[str, str, Decoder]]:
    hints = typing.get_type_hints(kind)
    names = [field.name for field in dataclasses.fields(kind)]
    return [(name, wire_name(name), _decoder(hints[name])) for name in names]
