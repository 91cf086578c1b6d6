"""The server of server.py over streamable HTTP, on a free port whose URL it prints.

With the quirk `oauth` it wants a token, and is its own authorization server. That has a client
secret, checks PKCE and the resource, and takes each refresh token once. Other paths than /mcp are
broken, each in its own way.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import secrets
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from server import Json, Server

CLIENT = "Basic " + base64.b64encode(b"the-client:the-secret").decode()
BROKEN = {
    "/page": (200, "text/html", "<h1>Welcome</h1>"),
    "/junk": (200, "application/json", "{nope"),
    "/moved": (301, "text/plain", ""),
    "/closed": (403, "text/plain", "Members only"),
    "/sse": (405, "text/plain", ""),
    "/down": (503, "text/plain", ""),
}
mcp = Server(sys.argv[1], sys.argv[2:])
sessions: set[str] = set()
codes: dict[str, Json] = {}
# The scopes of each.
access_tokens: dict[str, str] = {}
refresh_tokens: dict[str, str] = {}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        path, query = urlsplit(self.path).path, dict(parse_qsl(urlsplit(self.path).query))
        if path == "/resource":
            self.reply(200, {"resource": f"{origin}/mcp", "authorization_servers": [origin]})
        elif path == "/.well-known/oauth-authorization-server":
            routes = {"authorization": "authorize", "token": "token", "registration": "register"}
            endpoints = {f"{name}_endpoint": f"{origin}/{route}" for name, route in routes.items()}
            methods = {"code_challenge_methods_supported": ["S256"]}
            self.reply(200, {"issuer": origin} | endpoints | methods)
        elif path == "/authorize":
            mcp.note({"method": "authorize"} | query)
            code = secrets.token_hex()
            codes[code] = query
            verdict = {"error": "access_denied"} if "refusing" in mcp.quirks else {"code": code}
            back = urlencode(verdict | {"state": query["state"], "iss": origin})
            self.reply(302, {}, Location=f"{query['redirect_uri']}?{back}")
        elif path == "/forget":
            for forgotten in (sessions, access_tokens):
                forgotten.clear()
            if "everything" in query:
                refresh_tokens.clear()
            self.reply(200, {})
        else:
            self.reply(405 if path == "/mcp" else 404, {})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/register":
            mcp.note({"method": "register"})
            client = {"client_id": "the-client", "client_secret": "the-secret"}
            self.reply(201, json.loads(body) | client)
        elif self.path == "/token":
            self.give_token(dict(parse_qsl(body)))
        elif self.path in BROKEN:
            self.respond(*BROKEN[self.path], {})
        elif self.path == "/flood" or '"flood"' in body:
            self.flood()
        elif "oauth" not in mcp.quirks or self.admits(json.loads(body)):
            self.serve(json.loads(body))

    def flood(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with contextlib.suppress(OSError):
            while True:
                self.wfile.write(b"event: noise\ndata:  \n\n" * 1000)
        mcp.note({"method": "hung-up"})

    def give_token(self, form: dict[str, str]) -> None:
        mcp.note({"method": form["grant_type"]})
        scope = refresh_tokens.pop(form.get("refresh_token", ""), None)
        if asked := codes.pop(form.get("code", ""), None):
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            if base64.urlsafe_b64encode(digest).decode().rstrip("=") == asked["code_challenge"]:
                scope = asked["scope"]
        is_ours = self.headers["Authorization"] == CLIENT and form["resource"] == f"{origin}/mcp"
        if scope is None or not is_ours:
            self.reply(400, {"error": "invalid_grant"})
            return
        access, refresh = f"access-{secrets.token_hex()}", f"refresh-{secrets.token_hex()}"
        access_tokens[access] = refresh_tokens[refresh] = scope
        self.reply(200, {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"})

    def admits(self, message: Json) -> bool:
        needed = "write" if message.get("params", {}).get("name") == "grow" else "read"
        granted = access_tokens.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        if granted is not None and needed in granted.split():
            return True
        status, error = (401, "invalid_token") if granted is None else (403, "insufficient_scope")
        challenge = f'error="{error}", scope="{needed}", resource_metadata="{origin}/resource"'
        self.reply(status, {}, WWW_Authenticate=f"Bearer {challenge}")
        return False

    def serve(self, message: Json) -> None:
        session = self.headers["Mcp-Session-Id"]
        if session is not None and session not in sessions:
            error = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
            status = 400 if "sloppy" in mcp.quirks else 404
            self.reply(status, {"jsonrpc": "2.0", "id": None, "error": error})
            return
        headers = {}
        if message.get("method") == "initialize":
            headers["Mcp_Session_Id"] = secrets.token_hex()
            sessions.add(headers["Mcp_Session_Id"])
        sent: list[Json] = []
        mcp.take(message | {"team": self.headers["X-Team"]}, sent.append)
        if len(sent) == 1 and "id" in sent[0]:
            self.reply(200, sent[0], **headers)
        else:
            events = "".join(f"data: {json.dumps(each)}\n\n" for each in sent)
            self.respond(200 if sent else 202, "text/event-stream", events, {})

    def reply(self, status: int, body: Json, **headers: str) -> None:
        self.respond(status, "application/json", json.dumps(body), headers)

    def respond(self, status: int, kind: str, body: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content_Type": kind}).items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


web = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
origin = f"http://127.0.0.1:{web.server_port}"
print(origin, flush=True)
web.serve_forever()
