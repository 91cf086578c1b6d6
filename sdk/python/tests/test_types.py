from __future__ import annotations

import dataclasses
import enum
import json
import runpy
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import pydantic
import pytest
from support import SDK

from cxagent import errors, protocol, tool
from cxagent._schema import converter_of_type
from cxagent._wire import decode, wire_name

COMPONENTS = json.loads((SDK.parents[1] / "protocol/openrpc.json").read_bytes())["components"]


def test_the_generated_files_are_current() -> None:
    for path, text in runpy.run_path(str(SDK / "generate.py"))["files"]().items():
        is_current = path.read_text(encoding="utf-8") == text
        assert is_current, "run `python3 sdk/python/generate.py`"


def test_every_field_keeps_its_name_and_can_be_read() -> None:
    for name, schema in COMPONENTS["schemas"].items():
        if dataclasses.is_dataclass(kind := getattr(protocol, name, None)):
            fields = dataclasses.fields(decode(kind, {}))
            assert [wire_name(it.name) for it in fields] == list(schema.get("properties", []))


def test_every_error_has_a_class() -> None:
    for name, error in COMPONENTS["errors"].items():
        assert type(errors.RpcError.from_json(error)).__name__ == f"{name}Error"
    assert errors.RpcError.from_json({"code": -1, "message": "New."}).code == -1


class Colour(enum.Enum):
    RED = "red"


class Span(TypedDict):
    start: int
    end: NotRequired[int]


@dataclasses.dataclass
class Point:
    x: float
    tags: list[str] = dataclasses.field(default_factory=list)


class Node(pydantic.BaseModel):
    children: list[Node] = []


@dataclasses.dataclass
class Tree:
    branches: list[Tree]


@pytest.mark.parametrize(
    ("kind", "good", "value", "bad", "problem"),
    [
        (int, 2.0, 2, True, "expected integer"),
        (float, 2, 2.0, "2", "expected number"),
        (str | None, None, None, 1, "expected string, or expected null"),
        (Literal[1, "a"], "a", "a", True, "expected one of"),
        (Colour, "red", Colour.RED, "RED", "expected one of"),
        (list[Path], ["a"], [Path("a")], ["a", 1], "1: expected string"),
        (dict[str, Any], {"a": [1]}, {"a": [1]}, [], "expected object"),
        (Span, {"start": 1}, {"start": 1}, {"end": 1}, "missing: start"),
        (Point, {"x": 1}, Point(1.0), {"x": 1, "y": 2}, "unknown: y"),
        (list[Node], [{"children": [{}]}], [Node(children=[Node()])], [1], "0: 1 validation"),
    ],
)
def test_a_type_takes_what_fits(kind: Any, good: Any, value: Any, bad: Any, problem: str) -> None:
    parse = converter_of_type(kind).parse

    assert repr(parse(good)) == repr(value)
    with pytest.raises(ValueError, match=problem):
        parse(bad)


def test_a_tools_schema_follows_its_signature() -> None:
    @tool(name="find")
    def search(words: Annotated[str, "What to look for"], under: Node | None = None) -> None:
        """Searches."""

    assert (search.name, search.description) == ("find", "Searches.")
    assert search.input_schema == {
        "type": "object",
        "properties": {
            "words": {"type": "string", "description": "What to look for"},
            "under": {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]},
        },
        "required": ["words"],
        "additionalProperties": False,
        "$defs": Node.model_json_schema()["$defs"],
    }


def test_a_function_that_cant_be_a_tool_is_refused_at_once() -> None:
    def silent() -> None: ...
    def spread(*words: str) -> None: ...
    def binary(data: bytes) -> None: ...
    def endless(tree: Tree) -> None: ...
    def bounded(count: Annotated[int, pydantic.Field(gt=0)]) -> None: ...

    with pytest.raises(TypeError, match="docstring"):
        tool(silent)
    cases: list[tuple[Any, str]] = [
        (spread, "named parameters"),
        (binary, "no JSON Schema"),
        (endless, "holds itself"),
        (bounded, "constraints"),
        (lambda count: None, "type hint"),
    ]
    for function, words in cases:
        with pytest.raises(TypeError, match=words):
            tool(description="Does it.")(function)
