"""The answers that an `on_ask` callback can give, and their way to the daemon."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from . import protocol
from ._connection import log
from ._link import Link
from ._threads import run_callback
from ._wire import Json, decode, params
from .errors import AlreadyAnsweredError, CxagentError, NotFoundError


@dataclass(frozen=True, kw_only=True)
class Allow:
    """Allows a call once, or approves a plan."""

    content: str | None = None
    """For an edit, what to write in place of the ask's `after`."""
    reason: str | None = None
    """What the model is told along with `content`."""
    edits: protocol.EditMode | None = None
    """For a plan, the edit mode in which to carry it out."""


@dataclass(frozen=True)
class Always:
    """Allows a call, and stores a rule for the folder. By default that is the ask's `rule`."""

    rule: str | None = None


@dataclass(frozen=True)
class Deny:
    """Refuses a call or a plan, or leaves questions unanswered."""

    reason: str | None = None


@dataclass(frozen=True)
class Answers:
    """For each question, the chosen label or a text, or a list of them."""

    answers: Sequence[str | Sequence[str]]


Answer = Allow | Always | Deny | Answers | bool | None
"""`True` allows, `False` denies, and `None` leaves the ask to a person."""
AskHandler = Callable[[protocol.AskDetail], Answer | Awaitable[Answer]]
OnAsk = protocol.OnAsk | AskHandler


async def settle(link: Link, session_id: str, ask_id: str, handler: AskHandler) -> None:
    """Puts an ask to the callback if it is still open. A callback that fails denies it."""
    address = {"sessionId": session_id, "askId": ask_id}
    try:
        ask = decode(protocol.AskDetail, await link.call("ask/get", address))
        try:
            answer = await run_callback(handler, ask)
        except (Exception, SystemExit):
            log.exception("on_ask failed, so the ask is denied: %s", ask.summary)
            answer = False
        if answer is not None:
            await _send(link, address, ask, answer)
    except (AlreadyAnsweredError, NotFoundError):
        pass  # Another client was first, or the turn has ended.
    except CxagentError as error:
        log.warning("the ask %s got no answer: %s", ask_id, error)


async def _send(link: Link, address: Json, ask: protocol.AskDetail, answer: Answer) -> None:
    try:
        await link.call("session/answer", address | _fields(ask, answer))
    except (AlreadyAnsweredError, NotFoundError):
        raise
    except (CxagentError, TypeError, ValueError) as error:
        log.error("the answer of on_ask can't be used, so the ask is denied: %s", error)
        await link.call("session/answer", address | _fields(ask, False))


def _fields(ask: protocol.AskDetail, answer: Answer) -> Json:
    match answer:
        case Answers(answers):
            return params(answers=[[it] if isinstance(it, str) else list(it) for it in answers])
        case Deny() | False if ask.kind == "question":
            return params(answers=[[] for _ in ask.questions or ()])
        case bool():
            return params(decision="allow" if answer else "deny")
        case Allow():
            return params(decision="allow", **vars(answer))
        case Always(rule):
            return params(decision="always", rule=rule)
        case Deny(reason):
            return params(decision="deny", reason=reason)
    raise TypeError(f"{answer!r} is no answer; return Allow, Always, Deny, Answers or a bool")
