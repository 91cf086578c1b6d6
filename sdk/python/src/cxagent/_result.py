"""How a turn ended."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from . import protocol
from ._schema import Converter, converter_of_type
from ._wire import Json
from .errors import CxagentError

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Result(Generic[T]):
    """If the daemon crashed on the way, the files, the usage and the denials cover all parts."""

    outcome: protocol.Outcome | str
    text: str
    output: T | None
    """The answer as the type that was asked for, if the turn is completed."""
    changed_files: list[str]
    removed_files: list[str]
    """Those of `changed_files` that are gone."""
    usage: protocol.Usage
    denials: list[str]
    """The calls that were refused because nobody could be asked."""
    error: protocol.TurnError | None
    limit: protocol.Limit | str | None
    reason: protocol.Interruption | str | None
    check: protocol.CheckFinished | None

    @property
    def ok(self) -> bool:
        return self.outcome == "completed"

    def raise_for_outcome(self) -> Result[T]:
        """Raises `TurnFailedError` unless the turn is completed."""
        if not self.ok:
            cause = self.error.message if self.error else self.limit or self.reason
            detail = f": {cause}" if cause else ""
            raise TurnFailedError(f"the turn ended as {self.outcome}{detail}", self)
        return self


class ResultError(CxagentError):
    """The turn has ended, but not as it should. `result` has all that is known."""

    def __init__(self, message: str, result: Result[Any]) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        # A process pool pickles the errors of its workers.
        return type(self), (str(self), self.result)


class TurnFailedError(ResultError):
    """The turn was not completed."""


class OutputError(ResultError):
    """The type refuses the answer, as a validator may. `result.output` is the plain JSON."""


def output_converter(output: Any) -> Converter | None:
    if output is None:
        return None
    if isinstance(output, dict):
        schema: Json = output
        return Converter(schema, lambda value: value)
    return converter_of_type(output)


def result_of(ends: list[protocol.TurnEndedEvent], output: Converter | None) -> Result[Any]:
    """Joins the ends of a turn and of the turns that continued it."""
    is_removed: dict[str, bool] = {}
    for end in ends:
        is_removed |= dict.fromkeys(end.changed_files, False)
        is_removed |= dict.fromkeys(end.removed_files, True)
    last = ends[-1]
    result = Result(
        outcome=last.outcome,
        text=last.text,
        output=last.output,
        changed_files=list(is_removed),
        removed_files=[path for path in is_removed if is_removed[path]],
        usage=_total([end.usage for end in ends]),
        denials=[denial for end in ends for denial in end.denials],
        error=last.error,
        limit=last.limit,
        reason=last.reason,
        check=last.check,
    )
    if output is None or not result.ok:
        return result
    try:
        return replace(result, output=output.parse(last.output))
    except ValueError as error:
        raise OutputError(f"the answer doesn't fit `output`: {error}", result) from error


def _total(parts: list[protocol.Usage]) -> protocol.Usage:
    priced = [part for part in parts if part.cost is not None]
    currencies = {part.currency for part in priced} or {None}
    return replace(
        parts[-1],
        input_tokens=sum(part.input_tokens for part in parts),
        cached_tokens=sum(part.cached_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cost=sum(part.cost or 0 for part in priced) if priced else None,
        currency=currencies.pop() if len(currencies) == 1 else "XXX",
    )
