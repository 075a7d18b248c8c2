"""The dashboard's server, on a thread of its own."""

import socket
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import Self

import uvicorn

from peerdrift.config.runtime import Address, WebSettings
from peerdrift.errors import UsageError
from peerdrift.web.access import Access
from peerdrift.web.app import build_app

FAREWELL_SECONDS = 2  # for requests that are under way at the end
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the rest is in the page, which a report shares
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Dashboard:
    """It serves while its `with` block runs. Port 0, or no `listen` at all, takes any free port."""

    url: str

    def __init__(
        self,
        folder: Path,
        web: WebSettings,
        *,
        metrics: Callable[[], bytes] | None = None,
        ready: Callable[[], bool] | None = None,
    ) -> None:
        self._web, self._address = web, Address.parse(web.listen or "0")
        config = uvicorn.Config(
            build_app(folder, Access(web, self._address), metrics, ready),
            headers=list(HEADERS.items()),
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            timeout_graceful_shutdown=FAREWELL_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def __enter__(self) -> Self:
        listener = _listen(self._address)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._address.host, self._address.host)
        self.url = self._web.url.rstrip("/") or f"http://{Address(host, listener.getsockname()[1])}"
        self._thread = Thread(target=self._serve, args=[listener], name="dashboard", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join()

    def _serve(self, listener: socket.socket) -> None:
        with listener:
            self._server.run([listener])


def _listen(address: Address) -> socket.socket:
    try:
        return socket.create_server(
            address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise UsageError(f"cannot listen on {address}: {cause}. Give another address or port.") from None
