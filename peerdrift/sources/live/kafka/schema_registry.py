"""Asking a Schema Registry for schemas, without giving its password away."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

import httpx

from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.live.kafka.message_format import WriterSchema

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import Schema

NO_SUCH_SCHEMA = 40403  # the registry's own code; a bare 404 may be a wrong URL or a proxy
NOT_THIS_SUBJECT = (40401, 403, 40301)  # it does not exist, or the login may not read it
DESCRIPTOR = "serialized"  # the form of a Protobuf schema that needs no compiler
ANSWER_SECONDS = 4.0


class SchemaKey(NamedTuple):
    id: int | UUID
    subject: str


class SchemaRegistry:
    def __init__(self, url: str) -> None:
        from confluent_kafka.schema_registry import SchemaRegistryClient  # it is slow to import

        try:
            full = httpx.URL(url)
        except httpx.InvalidURL:
            full = httpx.URL()
        self._url = str(full.copy_with(userinfo=b""))  # the URL of each request is logged
        if full.scheme not in ("http", "https") or not full.host or "," in self._url:
            raise UsageError(
                "source.schema_registry is not a URL. Write http[s]://host:port, and %-escape any password."
            )
        login = {"basic.auth.user.info": f"{full.username}:{full.password}"} if full.userinfo else {}
        options = {"url": self._url, "timeout": ANSWER_SECONDS, "max.retries": 0, **login}
        self._open = ExitStack()
        self._client: Any = self._open.enter_context(SchemaRegistryClient(options))

    def probe(self) -> None:
        try:
            self._client.get_schema_types()
        except Exception as error:  # the client lets through the errors of whichever HTTP library it uses
            raise PeerdriftError(f"{self.failure(error)} Check source.schema_registry.") from None

    def fetch(self, key: SchemaKey) -> WriterSchema | None:
        """None if the registry says that it has no such schema."""
        schema, form = self._find(key, None), None
        if schema and schema.schema_type == "PROTOBUF":
            self._client.clear_caches()  # they would give the schema in the form first asked for
            schema, form = self._find(key, DESCRIPTOR), DESCRIPTOR
        if not schema:
            return None
        texts = self._texts(schema, form, set()) if schema.schema_type != "JSON" else {}
        return WriterSchema(schema.schema_type, tuple(texts.items()))

    def failure(self, error: BaseException) -> str:
        """The body of an answer is left out, since a proxy's may quote the login."""
        status = getattr(error, "http_status_code", None)
        cause = f"it answers {status}" if status else str(error) or type(error).__name__
        return f"Cannot use the Schema Registry at {self._url}: {cause}."

    def close(self) -> None:
        self._open.close()

    def _find(self, key: SchemaKey, form: str | None) -> Any:
        """Ids repeat between a registry's contexts, and the subject tells them apart.

        A producer may name its subjects otherwise than after the topic, and then the id alone must do.
        """
        for subject in (key.subject, None):
            try:
                if isinstance(key.id, UUID):
                    return self._client.get_schema_by_guid(str(key.id), form)
                return self._client.get_schema(key.id, subject, form)
            except Exception as error:
                code = getattr(error, "error_code", None)
                if code != NO_SUCH_SCHEMA and not (subject and code in NOT_THIS_SUBJECT):
                    raise
        return None

    def _texts(self, schema: "Schema", form: str | None, seen: set[object], name: str = "") -> dict[str, str]:
        """The schema, after all that it refers to. A deleted version still explains the messages it wrote."""
        texts: dict[str, str] = {}
        for reference in schema.references or ():
            if (version := (reference.subject or "", reference.version or 0)) not in seen:
                seen.add(version)
                inner = self._client.get_version(*version, deleted=True, fmt=form).schema
                texts |= self._texts(inner, form, seen, reference.name or str(version))
        return texts | {name or "peerdrift.proto": schema.schema_str or ""}
