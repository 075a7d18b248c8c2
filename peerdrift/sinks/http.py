"""What the receivers behind a URL share."""

import logging
import re
import time
from collections.abc import Container, Mapping
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import httpx
from pydantic import SecretStr

from peerdrift.sinks.receiver import Receiver, Refused, Undelivered

TIMEOUT = httpx.Timeout(30, connect=4)  # seconds; Standard Webhooks gives a receiver 15 to 30 to answer
SUCCESS = range(200, 300)
# These may be about the alert: a firewall answers 403 to text that it dislikes, and a handler's bug 500.
REFUSALS = {*range(400, 501)} - {401, 407, 408, 410, 429}
PATIENCE, PATIENCE_WITH_500 = 3, 8  # tries, so about 1 s and 30 s: a server's error often passes
LONGEST_RETRY_AFTER = 3600  # seconds; a wrong header must not silence a sink for good
ERROR_CODE = re.compile(r"[a-z]+(_[a-z]+){1,5}")  # such as Slack's; any other body might quote a secret
NO_RECEIPT = re.compile(r'\s*(<|\{\s*"ok"\s*:\s*false)')  # a web page, or the no of Slack's other API

logging.getLogger("httpx").setLevel(logging.WARNING)  # below this it logs each URL, and a URL is a secret


class HttpReceiver(Receiver):
    refusals: Container[int] = REFUSALS
    false_success: re.Pattern[str] | None = None  # a body that gives away a wrong URL, whatever the status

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
            raise self._failure(response)
        if self.false_success and self.false_success.match(response.text):
            raise Undelivered(f"{self.host} answered with a web page or an error. Check `url`.")
        return response

    def close(self) -> None:
        self._client.close()

    def _failure(self, response: httpx.Response) -> Undelivered:
        status = response.status_code
        code = f" ({response.text})" if ERROR_CODE.fullmatch(response.text) else ""
        cause = (
            f"{self.host} answered {status} {httpx.codes.get_reason_phrase(status)}{code}. "
            "Check the receiver, `url` and the credentials."
        )
        if (seconds := _retry_after(response)) > 0 or status not in self.refusals:
            return Undelivered(cause, min(seconds, LONGEST_RETRY_AFTER))
        return Refused(cause, PATIENCE_WITH_500 if response.is_server_error else PATIENCE)


def _retry_after(response: httpx.Response) -> float:
    """How many seconds the receiver asks to be left alone. The header holds those, or a date."""
    if response.status_code == httpx.codes.GONE:
        return LONGEST_RETRY_AFTER
    header = response.headers.get("retry-after", "")
    try:
        return (
            float(header) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return 0
