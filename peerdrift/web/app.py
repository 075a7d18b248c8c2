"""The dashboard's routes."""

from collections.abc import Callable
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from peerdrift.errors import PeerdriftError
from peerdrift.web import api
from peerdrift.web.access import Access
from peerdrift.web.page import build_page

LARGEST_BODY = 2**20  # a label or a silence is a few names
JSON = "application/json"
PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


def build_app(
    folder: Path, access: Access, metrics: Callable[[], bytes] | None, ready: Callable[[], bool] | None
) -> Starlette:
    html = build_page()

    def page(request: Request) -> Response:
        """It holds no data. Where a token is needed, it asks for that."""
        access.check_host(request)
        if access.has_token(request):
            return Response(html, media_type="text/html")
        return Response(html, 401, {"WWW-Authenticate": "Bearer"}, "text/html")

    def ask(request: Request) -> Response:
        access.check_data(request)
        return Response(
            api.ask(folder, _route(api.QUESTIONS, request), request.query_params), media_type=JSON
        )

    async def tell(request: Request) -> Response:
        access.check_data(request)
        route, body = _route(api.CHANGES, request), await _json_body(request)
        return Response(await run_in_threadpool(api.tell, folder, route, body), media_type=JSON)

    def measure(request: Request) -> Response:
        assert metrics
        access.check_metrics(request)
        return Response(metrics(), media_type=PROMETHEUS_TEXT)

    def readiness(_: Request) -> Response:
        assert ready
        return PlainTextResponse("ready\n") if ready() else PlainTextResponse("not ready\n", 503)

    routes = [
        Route("/", page),
        Route("/api/{name}", ask),
        Route("/api/{name}", tell, methods=["POST"]),
        Route("/healthz", _alive),
        *([Route("/metrics", measure)] if metrics else []),
        *([Route("/readyz", readiness)] if ready else []),
    ]
    return Starlette(routes=routes, exception_handlers={PeerdriftError: _refusal, ClientDisconnect: _refusal})


async def _alive(_: Request) -> Response:
    return PlainTextResponse("alive\n")


def _route(routes: dict[str, api.Route], request: Request) -> api.Route:
    if request.path_params["name"] not in routes:
        raise HTTPException(404, f"{request.method} knows only: {', '.join(routes)}.")
    return routes[request.path_params["name"]]


async def _json_body(request: Request) -> bytes:
    """Another site's form cannot claim this content type."""
    if request.headers.get("content-type", "").partition(";")[0].strip() != JSON:
        raise HTTPException(415, f"Send {JSON}.")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > LARGEST_BODY:
            raise HTTPException(413, f"Send at most {LARGEST_BODY} bytes.")
    return body


def _refusal(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 400)
