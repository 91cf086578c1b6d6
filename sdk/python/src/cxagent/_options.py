"""The keyword arguments that the blocking and the asyncio API share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from . import protocol
from ._asks import OnAsk
from ._daemon import StrPath
from ._tools import AnyTool


class ClientOptions(TypedDict, total=False):
    config_dir: StrPath | None
    """This and the next two default to `CXAGENT_CONFIG_DIR` and so on, as for `cxagent`."""
    state_dir: StrPath | None
    socket: StrPath | None
    program: StrPath | None
    """The program `cxagent`, if it is neither among this Python's scripts nor on `PATH`."""
    env: Mapping[str, str] | None
    """The environment of the turns. By default it is `os.environ` at the time of each prompt."""
    name: str
    """What other clients see in `by` and `attached`."""
    label: str | None


class Callbacks(TypedDict, total=False):
    client_tools: Sequence[AnyTool]
    on_ask: OnAsk


class SessionOptions(protocol.SettingKeywords, Callbacks, total=False):
    name: str
    title: str
    labels: Mapping[str, str]
    worktree: bool
    kind: protocol.SessionKind
    mcp: Mapping[str, protocol.McpServer]


class Configuration(protocol.SettingKeywords, total=False):
    name: str
    title: str
    labels: Mapping[str, str | None]
    """`None` removes a label, and labels that are not named stay."""
    cwd: StrPath
    mcp: Mapping[str, protocol.McpServer]
    reset: list[str]


class PromptOptions(protocol.SettingKeywords, total=False):
    """The settings hold for this turn only."""

    attachments: Sequence[StrPath | protocol.Attachment]
    until: str | protocol.Until
    budget: protocol.Budget
    key: str
    """A prompt whose key the session knows sends nothing, and gives the first one's turn."""
    on_ask: OnAsk


class Filters(TypedDict, total=False):
    cwd: StrPath
    under: StrPath
    labels: Mapping[str, str]
    query: str
    limit: int


def checked(options: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    """Refuses an unknown keyword, as Python would if the function named each."""
    for name in options:
        if name not in kind.__optional_keys__:
            known = ", ".join(sorted(kind.__optional_keys__))
            raise TypeError(f"unexpected keyword argument {name!r}; the options are {known}")
    return {name: value for name, value in options.items() if value is not None}
