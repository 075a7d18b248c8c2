"""Avro and JSON whose schema is in a Schema Registry.

A frame names the schema: a zero byte and its id in four bytes, or a one and its GUID in sixteen. The first
kind usually leads the data, and the second is in a header of the message.
"""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from urllib.parse import quote
from uuid import UUID

import httpx

from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.live.kafka.avro import ToJson, avro_reader
from peerdrift.sources.tables import Unreadable

log = logging.getLogger(__name__)

FRAME_BYTES, GUID_FRAME_BYTES = 5, 17
NO_SUCH_SCHEMA = 40403  # the registry's own code; a bare 404 may be a wrong URL or a proxy
ANSWER_SECONDS = 4.0
RETRY_SECONDS = 1.0
MOST_SCHEMAS = 1000  # remembered; stray binary messages each seem to name another


class SchemaPending(Exception):
    """The schema is not here yet. The message must wait: rejecting it would make results depend on timing."""


def is_framed(data: bytes) -> bool:
    return data[:1] == b"\0" and len(data) >= FRAME_BYTES


def _schema_path(frame: bytes) -> str | None:
    if is_framed(frame):
        return f"ids/{int.from_bytes(frame[1:FRAME_BYTES])}"
    if frame[:1] == b"\1" and len(frame) >= GUID_FRAME_BYTES:
        return f"guids/{UUID(bytes=frame[1:GUID_FRAME_BYTES])}"
    return None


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
        self._schemas: dict[str, Future[ToJson]] = {}
        self._missed: set[str] = set()  # the schemas that a warning has named

    def probe(self) -> None:
        try:
            self._get("schemas/types")
        except (httpx.HTTPError, ValueError) as error:
            raise PeerdriftError(f"{self._failure(error)} Check source.schema_registry.") from None

    def to_json(self, frame: bytes, payload: bytes) -> bytes | Unreadable:
        if (path := _schema_path(frame)) is None:
            return Unreadable("unknown schema: its header holds neither an id nor a GUID")
        if path not in self._schemas:
            if len(self._schemas) >= MOST_SCHEMAS:
                del self._schemas[next(iter(self._schemas))]
            self._schemas[path] = self._worker.submit(self._fetch, path, 0.0)
        schema = self._schemas[path]
        if not schema.done():
            raise SchemaPending
        if error := schema.exception():
            if path not in self._missed:
                log.warning("%s Messages with the schema %s wait for it.", self._failure(error), path)
            self._missed.add(path)
            self._schemas[path] = self._worker.submit(self._fetch, path, RETRY_SECONDS)
            raise SchemaPending
        return schema.result()(payload)

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
        self._http.close()

    def _fetch(self, path: str, delay: float) -> ToJson:
        time.sleep(delay)
        found = self._get(f"schemas/{path}")
        kind = found.get("schemaType", "AVRO")
        if found.get("error_code") == NO_SUCH_SCHEMA:
            return lambda _: Unreadable(f"unknown schema: the registry has no schemas/{path}")
        if kind == "JSON":
            return lambda payload: payload
        if kind != "AVRO":
            return lambda _: Unreadable(f"neither Avro nor JSON: schemas/{path} is {kind}")
        return avro_reader(self._texts(found, set()))

    def _texts(self, found: Any, seen: set[str]) -> list[str]:
        """The schema, after all that it refers to. A deleted version still explains the messages it wrote."""
        texts = []
        for reference in found.get("references") or ():
            path = f"subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
            if path not in seen:
                seen.add(path)
                texts += self._texts(self._get(f"{path}?deleted=true"), seen)
        return [*texts, found["schema"]]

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
