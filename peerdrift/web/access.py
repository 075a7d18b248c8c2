"""Who may ask the dashboard: only its own pages, under its own names, and with the token if one is set.

Without a token, it shows the history only to those who could read its folder: its own user and root.
"""

import hmac
import os
import socket
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from peerdrift.config.runtime import Address, WebSettings
from peerdrift.web.callers import can_tell_users, user_of


class Access:
    def __init__(self, web: WebSettings, address: Address) -> None:
        self._token = web.token.get_secret_value().encode() if web.token else b""
        self._checks_user = not self._token and can_tell_users()
        self._public = urlsplit(web.url.lower())
        self._is_exposed = not address.is_loopback
        self._names = {address.host.lower(), self._public.hostname}
        if self._is_exposed:
            self._names.add(socket.gethostname().lower())

    def has_token(self, request: Request) -> bool:
        """True also where none is needed."""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_right = scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self._token)
        return is_right or not self._token

    def check_data(self, request: Request) -> None:
        self.check_host(request)
        self._check_caller(request)
        ends = request.scope["client"], request.scope["server"]
        if self._checks_user and not (all(ends) and user_of(*ends) in (0, os.geteuid())):
            advice = "To share it, give it a token: $PEERDRIFT_TOKEN for `serve`, or [web] token for `run`."
            raise HTTPException(403, f"This dashboard is open only to the user who started it. {advice}")

    def check_metrics(self, request: Request) -> None:
        """Prometheus calls by whatever name it discovered, and the token vouches for it."""
        if not self._token:
            self.check_host(request)
        self._check_caller(request)

    def check_host(self, request: Request) -> None:
        """Any site can point a name of its own at this address. It cannot do that with a bare address."""
        try:
            name = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
        except ValueError:
            name = ""
        is_ours = name in self._names or Address(name, 0).is_loopback
        if not (is_ours or (self._is_exposed and _is_address(name))):
            raise HTTPException(
                403, "The dashboard does not go by this name. Give it as `serve --url` or as [web] url."
            )

    def _check_caller(self, request: Request) -> None:
        origin, host = request.headers.get("origin"), request.headers.get("host")
        ours = (None, f"http://{host}", f"https://{host}", f"{self._public.scheme}://{self._public.netloc}")
        if origin not in ours or request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise HTTPException(403, "Only the dashboard's own pages may ask this.")
        if not self.has_token(request):
            message = "This needs the token, as the header `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
