"""The Schema Registry's framing: a zero byte, the schema's id in four bytes, then Avro or JSON."""

import base64
import io
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from decimal import Decimal
from typing import Any
from urllib.parse import quote

import fastavro
import httpx
import orjson

from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.tables import Unreadable

log = logging.getLogger(__name__)

FRAME_BYTES = 5
NO_SUCH_SCHEMA = 40403  # the registry's own code; a bare 404 may be a wrong URL or a proxy
ANSWER_SECONDS = 4.0
RETRY_SECONDS = 1.0
MOST_SCHEMAS = 1000  # remembered; stray binary messages each seem to name another

ToJson = Callable[[bytes], bytes | Unreadable]


class SchemaPending(Exception):
    """The schema is not here yet. The message must wait: rejecting it would make results depend on timing."""


def is_framed(data: bytes) -> bool:
    return data[:1] == b"\0" and len(data) >= FRAME_BYTES


class Registry:
    def __init__(self, url: str) -> None:
        try:
            full = httpx.URL(url)
        except httpx.InvalidURL:
            full = httpx.URL()
        if full.scheme not in ("http", "https") or not full.host:
            raise UsageError(
                "source.schema_registry is not a URL. Write http[s]://host:port, and %-escape any password."
            )
        self._url = full.copy_with(userinfo=b"")  # httpx logs the URL of each request
        login = (full.username, full.password) if full.userinfo else None
        self._http = httpx.Client(base_url=self._url, auth=login, timeout=ANSWER_SECONDS)
        self._worker = ThreadPoolExecutor(1, "schema-registry")
        self._schemas: dict[int, Future[ToJson]] = {}
        self._down = False

    def probe(self) -> None:
        try:
            self._get("schemas/types")
        except (httpx.HTTPError, ValueError) as error:
            raise PeerdriftError(f"{self._failure(error)} Check source.schema_registry.") from None

    def to_json(self, framed: bytes) -> bytes | Unreadable:
        number = int.from_bytes(framed[1:FRAME_BYTES])
        if number not in self._schemas:
            if len(self._schemas) >= MOST_SCHEMAS:
                del self._schemas[next(iter(self._schemas))]
            self._schemas[number] = self._worker.submit(self._fetch, number, 0.0)
        schema = self._schemas[number]
        if not schema.done():
            raise SchemaPending
        if error := schema.exception():
            if not self._down:
                log.warning("%s Messages with schema %d wait for it.", self._failure(error), number)
            self._down = True
            self._schemas[number] = self._worker.submit(self._fetch, number, RETRY_SECONDS)
            raise SchemaPending
        return schema.result()(framed[FRAME_BYTES:])

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
        self._http.close()

    def _fetch(self, number: int, delay: float) -> ToJson:
        time.sleep(delay)
        found = self._get(f"schemas/ids/{number}")
        self._down = False
        kind = found.get("schemaType", "AVRO")
        if found.get("error_code") == NO_SUCH_SCHEMA:
            return lambda _: Unreadable(f"unknown schema: the registry has none with the id {number}")
        if kind == "JSON":
            return lambda payload: payload
        if kind != "AVRO":
            return lambda _: Unreadable(f"neither Avro nor JSON: schema {number} is {kind}")
        schema = self._parse(found, {}, set())
        return lambda payload: _avro_to_json(payload, schema)

    def _parse(self, found: Any, named: dict[str, Any], seen: set[str]) -> Any:
        for reference in found.get("references", ()):
            path = f"subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
            if path not in seen:
                seen.add(path)
                self._parse(self._get(path), named, seen)
        return fastavro.parse_schema(orjson.loads(found["schema"]), named)

    def _get(self, path: str) -> Any:
        response = self._http.get(path)
        if response.status_code != httpx.codes.NOT_FOUND or b"%d" % NO_SUCH_SCHEMA not in response.content:
            response.raise_for_status()
        return response.json()

    def _failure(self, error: BaseException) -> str:
        cause = str(error) or type(error).__name__
        if isinstance(error, httpx.HTTPStatusError):
            cause = f"it answers {error.response.status_code}"
        return f"Cannot use the Schema Registry at {self._url}: {cause}."


def _avro_to_json(payload: bytes, schema: Any) -> bytes | Unreadable:
    try:
        return orjson.dumps(fastavro.schemaless_reader(io.BytesIO(payload), schema, None), default=_plain)
    except Exception as error:  # fastavro lets through whatever the bad bytes cause
        return Unreadable(f"not valid Avro: {error!r}")


def _plain(value: Decimal | bytes) -> int | float | str:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() and abs(value) < 2**63 else float(value)
    return base64.b64encode(value).decode()
