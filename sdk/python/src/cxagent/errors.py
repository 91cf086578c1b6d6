"""What the SDK raises. Everything derives from `CxagentError`."""

from __future__ import annotations

from typing import Any


class CxagentError(Exception):
    pass


class DaemonUnavailableError(CxagentError):
    """No daemon could be reached or started."""


class DaemonStoppedError(DaemonUnavailableError):
    """Someone stopped the daemon meanwhile. A new call starts it again."""


class ConnectionLostError(CxagentError):
    """The connection ended during a call that is not safe to repeat. It may have had its effect."""


class ClientClosedError(CxagentError):
    """The client is closed. Its turns go on in the daemon."""


class ToolError(CxagentError):
    """Raise this in a tool to give the model just your message, and to log nothing."""


class RpcError(CxagentError):
    """The daemon refused a request. The message names the cause and the fix."""

    code = 0

    def __init__(self, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.data = data

    @staticmethod
    def from_json(json: dict[str, Any]) -> RpcError:
        kind = _BY_CODE.get(json["code"], RpcError)
        error = kind(json["message"], json.get("data"))
        error.code = json["code"]
        return error


class MethodNotFoundError(RpcError):
    """The daemon has no such method, perhaps because it is older than this package."""

    code = -32601


class InvalidParamsError(RpcError):
    code = -32602


class InternalError(RpcError):
    code = -32603


class NotFoundError(RpcError):
    code = -32001


class AmbiguousError(RpcError):
    """Several things match, and `data["candidates"]` lists them."""

    code = -32002


class TurnRunningError(RpcError):
    code = -32003


class AlreadyAnsweredError(RpcError):
    code = -32004


class ConfigError(RpcError):
    """There is no usable provider, or the config is invalid."""

    code = -32005


class UnsupportedVersionError(RpcError):
    code = -32006


class ForbiddenError(RpcError):
    code = -32007


class OverLimitError(RpcError):
    code = -32008


class SwitchedOffError(RpcError):
    code = -32009


class StorageError(RpcError):
    code = -32010


class NameTakenError(RpcError):
    code = -32011


class McpFailedError(RpcError):
    code = -32012


_BY_CODE = {kind.code: kind for kind in RpcError.__subclasses__()}
