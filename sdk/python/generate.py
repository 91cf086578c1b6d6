#!/usr/bin/env python3
"""Writes the SDK's types from `protocol/openrpc.json`, and its version from `Cargo.toml`."""

from __future__ import annotations

import json
import keyword
import re
import textwrap
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "sdk/python/src/cxagent"
NOTICE = "# sdk/python/generate.py writes this file. Run that instead of editing it.\n"
HEADER = '''\
# ruff: noqa
# fmt: off
"""The protocol's requests, replies and events.

A field that holds a word also takes any `str`, since a newer daemon may send a new word.
"""

from __future__ import annotations

import dataclasses as _dataclasses
import typing as _typing

from . import _wire'''
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}

Schema = dict[str, Any]


def name_of(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def attribute_of(field: str) -> str:
    name = re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), field)
    return name + "_" if keyword.iskeyword(name) else name


def docstring(schema: Schema, indent: str = "    ") -> list[str]:
    text = schema.get("description", "").replace("\\", "\\\\").replace('"', '\\"')
    return [textwrap.indent(f'"""{text}"""', indent)] if text else []


class Generator:
    """Renders the schemas that some method uses."""

    def __init__(self, document: Schema) -> None:
        self.schemas: dict[str, Schema] = document["components"]["schemas"]
        self.used: set[str] = set()
        self.requests: dict[str, Schema] = {}
        self.notifications: set[str] = set()
        for method in document["methods"]:
            if "x-notification" in method:
                self.notifications.add(name_of(method["x-notification"]["schema"]))
                self.use(method["x-notification"])
            elif not method["name"].endswith("/unsubscribe"):
                self.requests[name_of(method["x-params"])] = method
                self.use([method["x-params"], method["result"]])

    def use(self, part: Any) -> None:
        if isinstance(part, list):
            for item in part:
                self.use(item)
        elif isinstance(part, dict) and "$ref" not in part:
            self.use(list(part.values()))
        elif isinstance(part, dict) and name_of(part) not in self.used:
            self.used.add(name_of(part))
            self.use(self.schemas[name_of(part)])

    def module(self) -> str:
        words, classes, unions, requests = [], [], [], []
        for name in sorted(self.used):
            schema = self.schemas[name]
            if "enum" in schema:
                words.append(self.word(name))
            elif "oneOf" in schema:
                unions.append(self.union(name))
            elif name in self.requests:
                requests.append(self.request(name))
            else:
                classes.append(self.dataclass(name, "_wire.Shape"))
        # A request names its reply in its base class, so it must come after that.
        parts = [HEADER, *words, *classes, *unions, *requests, self.setting_keywords()]
        return NOTICE + "\n\n\n".join(parts) + "\n"

    def setting_keywords(self) -> str:
        lines = [
            "class SettingKeywords(_typing.TypedDict, total=False):",
            '    """`Settings` as keyword arguments, which take only the known words."""',
        ]
        for name, schema in self.schemas["Settings"]["properties"].items():
            # The SDK's own `on_ask` takes a callback too.
            if name != "onAsk":
                annotation = self.annotation(schema).replace(" | str", "")
                lines += [f"    {attribute_of(name)}: {annotation}", *docstring(schema)]
        return "\n".join(lines)

    def word(self, name: str) -> str:
        schema = self.schemas[name]
        alias = f"{name}: _typing.TypeAlias = _typing.Literal{json.dumps(schema['enum'])}"
        return "\n".join([alias, *docstring(schema, indent="")])

    def union(self, name: str) -> str:
        variants = [name_of(variant) for variant in self.schemas[name]["oneOf"]]
        parts = []
        if name in self.notifications:
            parts.append(self.unknown_variant(name, [self.schemas[it] for it in variants]))
            variants.append(f"Unknown{name}")
        alternatives = "\n    | ".join(variants)
        parts.append(f"{name}: _typing.TypeAlias = (\n    {alternatives}\n)")
        return "\n\n\n".join(parts)

    def unknown_variant(self, union: str, variants: list[Schema]) -> str:
        """It has the fields that all known variants share, so that those need no narrowing."""
        properties = {
            name: field
            for name, field in variants[0]["properties"].items()
            if all(name in variant["properties"] for variant in variants)
        }
        properties["type"] = {"const": "unknown"}
        properties["fields"] = {"type": "object", "description": "All of it, as it was sent."}
        self.schemas[f"Unknown{union}"] = {
            "description": "A type that a newer daemon has.",
            "properties": properties,
            "required": [*variants[0]["required"], "fields"],
        }
        return self.dataclass(f"Unknown{union}", "_wire.Shape")

    def request(self, name: str) -> str:
        method = self.requests[name]
        base = f"_wire.Request[{self.annotation(method['result']['schema'])}]"
        return self.dataclass(name, base, f'    METHOD = "{method["name"]}"')

    def dataclass(self, name: str, base: str, *constants: str) -> str:
        schema = self.schemas[name]
        body = [*docstring(schema), *constants]
        for field, definition in schema.get("properties", {}).items():
            body.append(self.field(field, definition, field in schema.get("required", [])))
            body += docstring(definition)
        decorator = "@_dataclasses.dataclass(kw_only=True, repr=False)"
        return "\n".join([decorator, f"class {name}({base}):", *(body or ["    pass"])])

    def field(self, name: str, schema: Schema, is_required: bool) -> str:
        annotation = self.annotation(schema)
        line = f"    {attribute_of(name)}: {annotation}"
        if "const" in schema:
            return f"{line} = {json.dumps(schema['const'])}"
        if is_required:
            return line
        if schema.get("type") == "array":
            return f"{line} = _dataclasses.field(default_factory=list)"
        if schema.get("type") == "object":
            return f"{line} = _dataclasses.field(default_factory=dict)"
        if annotation == "_typing.Any" or annotation.endswith("| None"):
            return f"{line} = None"
        return f"{line} | None = None"

    def annotation(self, schema: Schema) -> str:
        if "$ref" in schema:
            name = name_of(schema)
            return f"{name} | str" if "enum" in self.schemas[name] else name
        if "const" in schema:
            return f"_typing.Literal[{json.dumps(schema['const'])}]"
        if alternatives := schema.get("anyOf") or schema.get("allOf"):
            return " | ".join(map(self.annotation, alternatives))
        kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        if "object" in kinds and "array" in kinds:
            return "_typing.Any"
        return " | ".join(self.of_kind(kind, schema) for kind in kinds)

    def of_kind(self, kind: str, schema: Schema) -> str:
        if kind in SCALARS:
            return SCALARS[kind]
        inner = schema.get("items" if kind == "array" else "additionalProperties")
        item = self.annotation(inner) if isinstance(inner, dict) else "_typing.Any"
        return f"list[{item}]" if kind == "array" else f"dict[str, {item}]"


def files() -> dict[Path, str]:
    """The generated files, with what each should hold."""
    document = json.loads((ROOT / "protocol/openrpc.json").read_bytes())
    manifest = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))
    version = manifest["workspace"]["package"]["version"]
    return {
        PACKAGE / "protocol.py": Generator(document).module(),
        PACKAGE / "_version.py": f'{NOTICE}__version__ = "{version}"\n',
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
