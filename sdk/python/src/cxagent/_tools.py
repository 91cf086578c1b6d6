"""Tools that run in this process."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import inspect
import json
import pathlib
import typing
import uuid
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, overload

from ._schema import Converter, Field, converter_of_fields
from ._threads import run_callback
from ._wire import Json
from .errors import ToolError

P = ParamSpec("P")
R = TypeVar("R")


class Tool(Generic[P, R]):
    """A function that the agent can call. Your own code can still call it too.

    With an `input_schema`, the function gets the model's arguments as keywords, unchecked.
    """

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str | None = None,
        description: str | None = None,
        input_schema: Json | None = None,
    ) -> None:
        self.function = function
        self.name = name or function.__name__
        self.description = description or inspect.getdoc(function) or ""
        if not self.description:
            raise TypeError(f"the tool {self.name} needs a docstring or a description")
        if input_schema is None:
            self._arguments = converter_of_fields(_parameters(function))
        else:
            self._arguments = Converter(input_schema, dict)
        self.input_schema = self._arguments.schema

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    async def invoke(self, arguments: Json) -> str:
        """Runs the tool as the agent does, and gives the text that the model would get."""
        try:
            keywords = self._arguments.parse(arguments)
        except ValueError as error:
            raise ToolError(f"The call did not run, as its arguments are wrong: {error}") from error
        value = await run_callback(self.function, **keywords)
        if isinstance(value, str):
            return value
        return json.dumps(value, ensure_ascii=False, default=_plain)


AnyTool = Tool[..., Any]


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, input_schema: Json | None = None
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Makes a tool of a function. The model sees its name, its docstring and its type hints."""
    if function is None:
        return lambda function: Tool(function, **options)
    return Tool(function, **options)


def _parameters(function: Callable[..., Any]) -> list[Field]:
    hints = typing.get_type_hints(function, include_extras=True)
    fields = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"a tool takes only named parameters, and {parameter} is not one")
        if name == "self" and name not in hints:
            raise TypeError("make a tool of a bound method instead, as in tool(tracker.find)")
        if name not in hints:
            raise TypeError(f"the parameter {name} of {function.__name__} needs a type hint")
        fields.append(Field(name, hints[name], parameter.default is parameter.empty))
    return fields


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, set | frozenset):
        return list(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, pathlib.PurePath | uuid.UUID | decimal.Decimal):
        return str(value)
    raise TypeError(f"the tool ran, but its result holds a {type(value).__name__}, unlike JSON")
