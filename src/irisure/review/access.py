"""Restricts the server to the user who started it."""

import secrets
from dataclasses import dataclass, field

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_ADDRESS = "127.0.0.1"
_RESPONSE_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


@dataclass
class Tokens:
    """The token is the first segment of every path. A cookie would be sent to every other port of the host too."""

    session: str = field(default_factory=secrets.token_urlsafe)
    # For the browser's command line, which other users can list. It redirects to the session token once.
    launch: str | None = field(default_factory=secrets.token_urlsafe)


@dataclass(frozen=True)
class AccessMiddleware:
    app: ASGIApp
    tokens: Tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_RESPONSE_HEADERS]
            await send(message)

        await (self._intercept(HTTPConnection(scope)) or self.app)(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        host, token = request.headers.get("host", ""), request.scope["path"].removeprefix("/").partition("/")[0]
        # Any port is allowed, since an SSH tunnel may use another.
        if host.partition(":")[0] not in (LOOPBACK_ADDRESS, "localhost"):
            return PlainTextResponse("The Host header must name the loopback address.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Requests from another origin are refused.", 403)
        if _is_equal(token, self.tokens.launch):
            self.tokens.launch = None
            return RedirectResponse(f"/{self.tokens.session}/", 303)
        if not _is_equal(token, self.tokens.session):
            return PlainTextResponse("Open the address that `irisure review` printed, including its token.", 403)
        return None


def _is_equal(token: str, expected: str | None) -> bool:
    return expected is not None and secrets.compare_digest(token.encode(errors="replace"), expected.encode())
