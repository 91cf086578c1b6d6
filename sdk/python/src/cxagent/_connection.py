"""One connection to the daemon: JSON-RPC, with one message on each line."""

from __future__ import annotations

import asyncio
import itertools
import json
import logging
import os
import socket
import struct
from typing import Any, cast

from ._wire import Json
from .errors import ConnectionLostError, DaemonUnavailableError, OverLimitError, RpcError

MAX_LINE_BYTES = 32 * 1024 * 1024
log = logging.getLogger("cxagent")


class Subscription:
    """The notifications of one subscription. They wait here, so that reading never blocks."""

    def __init__(self, connection: Connection, topic: str) -> None:
        self.id: int | None = None
        self.is_closed = False
        self.items: asyncio.Queue[Json | Exception] = asyncio.Queue()
        self._connection = connection
        self._topic = topic

    async def next(self) -> Json:
        item = await self.items.get()
        if isinstance(item, Exception):
            raise item
        return item

    def close(self) -> None:
        self.is_closed = True
        if self.id is not None:
            self._connection.unsubscribe(self._topic, self.id)


class Connection(asyncio.Protocol):
    """Its reader only hands messages on, so no code of the user's can hold it up."""

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self.client_id = ""
        self.is_open = True
        # A restart has ended it, and the calls that got no reply have had no effect.
        self.has_handed_over = False
        self._ids = itertools.count(1)
        self._partial_line = bytearray()
        self._calls: dict[int, tuple[asyncio.Future[Any], Subscription | None]] = {}
        self._subscriptions: dict[int, Subscription] = {}

    @staticmethod
    async def open(path: str) -> Connection:
        transport, connection = await asyncio.get_running_loop().create_unix_connection(
            Connection, path
        )
        # Prompts carry the environment with its keys, so they must not go to another user.
        layout = struct.Struct("iII")
        peer = transport.get_extra_info("socket")
        _, uid, _ = layout.unpack(
            peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, layout.size)
        )
        if uid != os.geteuid():
            connection.close()
            raise DaemonUnavailableError(f"another user ({uid}) listens at {path}")
        return connection

    async def call(self, method: str, params: Json) -> Any:
        return await self._request(method, params, None)

    async def subscribe(self, topic: str, params: Json) -> Subscription:
        subscription = Subscription(self, topic)
        try:
            await self._request(f"{topic}/subscribe", params, subscription)
        except BaseException:
            subscription.close()
            raise
        return subscription

    def unsubscribe(self, topic: str, subscription_id: int) -> None:
        if self._subscriptions.pop(subscription_id, None):
            self._send(f"{topic}/unsubscribe", {"subscription": subscription_id})

    def close(self) -> None:
        self._transport.abort()
        self.connection_lost(None)

    def _request(
        self, method: str, params: Json, subscription: Subscription | None
    ) -> asyncio.Future[Any]:
        if not self.is_open:
            raise _lost()
        reply = asyncio.get_running_loop().create_future()
        self._calls[self._send(method, params)] = reply, subscription
        return reply

    def _send(self, method: str, params: Json) -> int:
        request_id = next(self._ids)
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        # The daemon can't tell the id of a line that it can't read, so such a line raises here.
        line = json.dumps(request, ensure_ascii=False, allow_nan=False).encode() + b"\n"
        if len(line) > MAX_LINE_BYTES:
            raise OverLimitError(f"{method} has {len(line):,} bytes, and the limit is 32 MiB")
        if not self._transport.is_closing():
            self._transport.write(line)
        return request_id

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._partial_line += data
        if b"\n" in data:
            *lines, self._partial_line = self._partial_line.split(b"\n")
            for line in lines:
                self._receive(json.loads(line))

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        for reply, _ in self._calls.values():
            if not reply.done():
                reply.set_exception(_lost())
        for subscription in self._subscriptions.values():
            subscription.items.put_nowait(_lost())
        self._calls.clear()
        self._subscriptions.clear()

    def _receive(self, message: Json) -> None:
        if message.get("method") == "daemon/handedOver":
            self.has_handed_over = True
        elif "method" in message:
            self._notify(message.get("params", {}))
        elif message["id"] in self._calls:
            self._answer(message)
        elif "error" in message:
            log.error("the daemon reports: %s", message["error"]["message"])

    def _notify(self, params: Json) -> None:
        subscription = self._subscriptions.get(params.get("subscription", -1))
        if subscription and "error" in params:
            subscription.items.put_nowait(RpcError.from_json(params["error"]))
        elif subscription:
            subscription.items.put_nowait(params["result"])

    def _answer(self, message: Json) -> None:
        reply, subscription = self._calls.pop(message["id"])
        if subscription and "result" in message:
            # Its first notification may be the very next line, so this can't wait for the caller.
            subscription.id = message["result"]
            self._subscriptions[message["result"]] = subscription
            if subscription.is_closed:
                subscription.close()
        if reply.done():
            return
        if "error" in message:
            reply.set_exception(RpcError.from_json(message["error"]))
        else:
            reply.set_result(message["result"])


def _lost() -> ConnectionLostError:
    return ConnectionLostError("the connection to the daemon has ended")
