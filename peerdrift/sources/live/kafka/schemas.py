"""The schemas that messages name. They are fetched on a thread of their own, and remembered."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from uuid import UUID

from peerdrift.sources.formats.tables import Unreadable
from peerdrift.sources.live.kafka.message_format import MOST_SCHEMAS, WriterSchema
from peerdrift.sources.live.kafka.schema_registry import SchemaKey, SchemaRegistry

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
PATIENCE_SECONDS = 10.0  # for a replica of the registry to hear of a new schema
STRAY_SECONDS = 60.0  # after waiting in vain, others are not waited for: each stray message names another
MISS_SECONDS = 5.0  # until a schema that is missing is asked for again

Answer = tuple[WriterSchema | None, float]  # with its time


class SchemaPending(Exception):
    """The schema is not here yet. The message must wait: rejecting it would make results depend on timing."""


class Schemas:
    def __init__(self, url: str) -> None:
        self.registry = SchemaRegistry(url)
        self._worker, self._closing = ThreadPoolExecutor(1, "schema-registry"), Event()
        self._answers: dict[SchemaKey, Future[Answer]] = {}
        self._reported: set[SchemaKey] = set()  # the schemas that a warning has named
        self._impatient_until = 0.0

    def find(self, frame: bytes, subject: str) -> WriterSchema | Unreadable:
        if not frame:
            return Unreadable("unknown schema: its header holds neither an id nor a GUID")
        schema_id = UUID(bytes=frame[1:]) if frame[0] else int.from_bytes(frame)
        schema = SchemaKey(schema_id, subject)
        if (answer := self._answers.get(schema)) is None:
            if len(self._answers) >= MOST_SCHEMAS:
                del self._answers[next(iter(self._answers))]
            self._answers[schema] = self._worker.submit(self._fetch, schema)
        elif not answer.done():
            pass
        elif error := answer.exception():
            if schema not in self._reported:
                log.warning(
                    "%s Messages with the schema %s wait for it.", self.registry.failure(error), schema_id
                )
            self._reported.add(schema)
            self._answers[schema] = self._worker.submit(self._fetch, schema, delay=RETRY_SECONDS)
        else:
            found, answered = answer.result()
            if found:
                return found
            if time.monotonic() - answered < MISS_SECONDS:
                return Unreadable(f"unknown schema: the registry has no schema {schema_id}")
            self._answers[schema] = self._worker.submit(self._fetch, schema, is_new=False)
        raise SchemaPending

    def close(self) -> None:
        self._closing.set()
        self._worker.shutdown(wait=False, cancel_futures=True)
        self.registry.close()

    def _fetch(self, schema: SchemaKey, delay: float = 0, is_new: bool = True) -> Answer:
        self._closing.wait(delay)
        found = self.registry.fetch(schema)
        if is_new and not found and not (found := self._wait_for(schema)):
            self._impatient_until = time.monotonic() + STRAY_SECONDS
        return found, time.monotonic()

    def _wait_for(self, schema: SchemaKey) -> WriterSchema | None:
        if time.monotonic() < self._impatient_until:
            return None
        log.warning("The Schema Registry has no schema %s. Its messages wait a while for it.", schema.id)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline and not self._closing.wait(RETRY_SECONDS):
            if found := self.registry.fetch(schema):
                return found
        return None
