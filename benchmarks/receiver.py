"""A webhook receiver on loopback that notes the id of each alert, and can be down."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Self


class Receiver(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.ids: list[str] = []
        self.is_down = False

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """A sender that is killed leaves requests half written."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.server.is_down:
            self.server.ids.append(self.headers["webhook-id"])
        self.send_response(503 if self.server.is_down else 204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
