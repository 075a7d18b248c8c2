"""What the receivers behind a URL share."""

import logging
import re
from collections.abc import Container, Mapping
from urllib.parse import urlsplit

import httpx
from pydantic import SecretStr

from peerdrift.sinks.receiver import Receiver, Undelivered

TIMEOUT = httpx.Timeout(10, connect=4)
SUCCESS = range(200, 300)
LONGEST_RETRY_AFTER = 3600  # seconds; a wrong header must not silence a sink for good
ERROR_CODE = re.compile(r"[a-z]+(_[a-z]+){1,5}")  # such as Slack's; any other body might quote a secret

logging.getLogger("httpx").setLevel(logging.WARNING)  # below this it logs each URL, and a URL is a secret


class HttpReceiver(Receiver):
    def __init__(self, url: str, headers: Mapping[str, SecretStr]) -> None:
        self._url = url
        parts = urlsplit(url)
        self.host = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        own = {name.lower(): value.get_secret_value() for name, value in headers.items()}
        usual = {"user-agent": "peerdrift", "content-type": "application/json"}
        self._client = httpx.Client(headers=usual | own, timeout=TIMEOUT)

    def request(
        self,
        body: bytes,
        headers: Mapping[str, str] | None = None,
        method: str = "POST",
        accept: Container[int] = SUCCESS,
    ) -> httpx.Response:
        """A redirect is a failure: following it would drop the body, or hand it to another host."""
        try:
            response = self._client.request(method, self._url, content=body, headers=headers)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise Undelivered(f"cannot reach {self.host}: {cause}. Check the receiver and `url`.") from None
        if response.status_code not in accept:
            status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
            code = f" ({response.text})" if ERROR_CODE.fullmatch(response.text) else ""
            raise Undelivered(
                f"{self.host} answered {status}{code}. Check the receiver, `url` and the credentials.",
                _retry_after(response),
            )
        return response

    def close(self) -> None:
        self._client.close()


def _retry_after(response: httpx.Response) -> float:
    seconds = response.headers.get("retry-after", "")
    return min(float(seconds), LONGEST_RETRY_AFTER) if seconds.isdecimal() else 0
