"""Drive cxagent from Python. `cxagent docs sdk` prints the guide."""

from . import protocol
from ._asks import Allow, Always, Answer, Answers, Deny
from ._blocking import Client, Session, Turn
from ._client import AsyncClient
from ._options import PromptOptions, SessionOptions
from ._result import OutputError, Result, TurnFailedError
from ._session import AsyncSession, Command
from ._tools import Tool, tool
from ._turn import AsyncTurn
from ._version import __version__
from .errors import (
    AlreadyAnsweredError,
    AmbiguousError,
    ClientClosedError,
    ConfigError,
    ConnectionLostError,
    CxagentError,
    DaemonStoppedError,
    DaemonUnavailableError,
    ForbiddenError,
    InternalError,
    InvalidParamsError,
    McpFailedError,
    MethodNotFoundError,
    NameTakenError,
    NotFoundError,
    OverLimitError,
    RpcError,
    StorageError,
    SwitchedOffError,
    ToolError,
    TurnRunningError,
    UnsupportedVersionError,
)
from .protocol import AskDetail, Budget, Event, Until

__all__ = [
    "Allow",
    "AlreadyAnsweredError",
    "Always",
    "AmbiguousError",
    "Answer",
    "Answers",
    "AskDetail",
    "AsyncClient",
    "AsyncSession",
    "AsyncTurn",
    "Budget",
    "Client",
    "ClientClosedError",
    "Command",
    "ConfigError",
    "ConnectionLostError",
    "CxagentError",
    "DaemonStoppedError",
    "DaemonUnavailableError",
    "Deny",
    "Event",
    "ForbiddenError",
    "InternalError",
    "InvalidParamsError",
    "McpFailedError",
    "MethodNotFoundError",
    "NameTakenError",
    "NotFoundError",
    "OutputError",
    "OverLimitError",
    "PromptOptions",
    "Result",
    "RpcError",
    "Session",
    "SessionOptions",
    "StorageError",
    "SwitchedOffError",
    "Tool",
    "ToolError",
    "Turn",
    "TurnFailedError",
    "TurnRunningError",
    "UnsupportedVersionError",
    "Until",
    "__version__",
    "protocol",
    "tool",
]
