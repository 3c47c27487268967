"""The HTTP server of `irisure review`."""

import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from irisure.errors import IrisureError
from irisure.review.access import LOOPBACK_ADDRESS, AccessMiddleware, Tokens
from irisure.review.page import render_page
from irisure.review.session import ReviewSession

_BINARY, _PNG = "application/octet-stream", "image/png"


class ReviewServer:
    """Listens from its creation on, so that `url` can be opened before `serve` is called. Port 0 is any free port."""

    def __init__(self, session: ReviewSession, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK_ADDRESS, port))
        except OSError as error:
            raise IrisureError(f"cannot listen on port {port}: {error.strerror}; choose another --port") from error
        tokens, origin = Tokens(), f"http://{LOOPBACK_ADDRESS}:{self._socket.getsockname()[1]}"
        self.url, self.launch_url = f"{origin}/{tokens.session}/", f"{origin}/{tokens.launch}/"
        app = Starlette(
            routes=[Mount(f"/{tokens.session}", routes=_create_routes(session))],
            middleware=[Middleware(AccessMiddleware, tokens=tokens)],
            exception_handlers=dict.fromkeys((IrisureError, OSError, KeyError, TypeError, ValueError), _report_error),
        )
        config = uvicorn.Config(app, lifespan="off", ws="none", proxy_headers=False, log_config=None, access_log=False)
        self._server = uvicorn.Server(config)

    def serve(self) -> None:
        """Block until `stop` is called, or raise `KeyboardInterrupt` after the pending requests."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _create_routes(session: ReviewSession) -> list[Route]:
    """Images are addressed by row, so that no request can name a file."""
    return [
        _create_route("GET", "/", lambda: HTMLResponse("".join(render_page(session.run)))),
        _create_route("GET", "/run", lambda: session.description),
        _create_route("GET", "/catalog", lambda: Response(session.catalog.to_bytes(), media_type=_BINARY)),
        _create_route("GET", "/suggestions", lambda: session.suggestions),
        _create_route("GET", "/annotations", session.list_annotations),
        _create_route("GET", "/rows/{row:int}/thumbnail", session.render_thumbnail),
        _create_route("GET", "/rows/{row:int}/details", session.describe_details),
        _create_route("GET", "/rows/{row:int}/image", lambda row: Response(session.encode_image(row), media_type=_PNG)),
        _create_route("POST", "/labels", session.save_labels),
        _create_route("POST", "/rows/{row:int}/correction", session.select_correction),
        _create_route("POST", "/rows/{row:int}/shapes", session.correct_shapes),
        _create_route("POST", "/rows/{row:int}/click", session.correct_from_click),
    ]


def _create_route(method: str, path: str, function: Callable[..., Any]) -> Route:
    """`function` runs in a thread, with the path parameters and the JSON body's keys as arguments."""

    async def respond(request: Request) -> Response:
        body = await request.json() if method == "POST" else {}
        result = await run_in_threadpool(function, **request.path_params, **body)
        return result if isinstance(result, Response) else JSONResponse(result)

    return Route(path, respond, methods=[method])


def _report_error(request: Request, error: Exception) -> Response:
    message = str(error) if isinstance(error, IrisureError | OSError) else f"invalid request: {error!r}"
    return PlainTextResponse(message.encode(errors="replace"), 400)
