import base64
import io
import json
import logging
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID

import fastavro
import pytest
from google.protobuf import text_format, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from peerdrift.config.fields import Fields
from peerdrift.core.windows import SECOND
from peerdrift.errors import PeerdriftError
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.live.kafka import schemas
from tests.sources.live.reading import START, row

SOURCE = {
    "type": "record",
    "name": "Source",
    "fields": [{"name": "ts_ms", "type": {"type": "long", "logicalType": "timestamp-millis"}}],
}
PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
LOGIN = {
    "type": "record",
    "name": "Login",
    "fields": [
        {"name": "n", "type": "int"},
        {"name": "ts", "type": "long"},
        {"name": "user", "type": {"type": "bytes", "logicalType": "decimal", "precision": 38}},
    ],
}
GUID = UUID(int=7)


def change(source):
    fields = [{"name": "source", "type": source}, {"name": "n", "type": ["null", PRICE]}]
    return {"type": "record", "name": "Change", "fields": fields}


ANSWERS = {
    "/schemas/types": ["AVRO", "JSON", "PROTOBUF"],
    "/schemas/ids/1": {
        "schema": json.dumps(change("Source")),
        "references": [{"name": "Source", "subject": "common/source", "version": 3}],
    },
    "/subjects/common%2Fsource/versions/3?deleted=true": {"schema": json.dumps(SOURCE)},
    "/schemas/ids/2": {"schemaType": "JSON", "schema": "{}"},
    "/schemas/ids/3": {"schemaType": "XML", "schema": ""},
    "/schemas/ids/4": {"schema": '"string"'},
    "/schemas/ids/5": {"schema": json.dumps(LOGIN).replace('"int"', '"int", "default": "0"')},
    "/schemas/ids/6": {"schema": '"Unheard"'},
    f"/schemas/guids/{GUID}": {"schema": json.dumps(LOGIN)},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = 200, ANSWERS.get(self.path)
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"ann:s3/cret").decode():
            status, body = 401, {"error_code": 401}
        elif self.server.down:
            status, body = 404, "no such route"
        elif body is None or (self.server.misses and self.server.misses.pop()):
            status, body = 404, {"error_code": 40403, "message": "Schema not found"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.down, server.url = False, f"http://ann:s3%2Fcret@127.0.0.1:{server.server_port}"
        server.misses = []  # an item for each request that it answers as a replica that lags
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(schemas, "RETRY_SECONDS", 0.01)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(schemas, "PATIENCE_SECONDS", 0.05)


def framed(number, payload):
    return b"\0" + number.to_bytes(4) + payload


def avro(schema, value):
    fastavro.schemaless_writer(buffer := io.BytesIO(), schema, value)
    return buffer.getvalue()


def test_avro_values_and_keys_are_read_with_their_references_and_logical_types(
    kafka, topic, consume, registry
):
    value = {"source": {"ts_ms": datetime.fromtimestamp(START, UTC)}, "n": Decimal("12.50")}
    kafka.produce(topic, [framed(1, avro(change(SOURCE), value))], key=framed(4, avro("string", "ann")))
    decoder = Decoder(Fields(time="source.ts_ms", entity="$key", numbers=("n",)))
    reader = consume(schema_registry=registry.url, decoder=decoder)
    reader.drain()
    [events] = reader.events
    assert (events.time[0], events.entities.cells(), events.numbers[0, 0]) == (
        START * SECOND,
        [["ann"]],
        12.5,
    )


def test_a_message_that_no_schema_explains_is_rejected_alone(kafka, topic, consume, registry, impatient):
    good = framed(2, json.dumps(row(5)).encode())
    kafka.produce(topic, [framed(1, b"\xff"), framed(3, b"\1"), framed(99, b"\1"), good, row(6)])
    reader = consume(schema_registry=registry.url)
    assert reader.drain() == [5, 6]
    causes = [reject.cause for reject in reader.rejects]
    assert causes == ["not valid Avro", "unknown kind of schema", "unknown schema"]


def test_messages_wait_while_the_registry_is_down(kafka, topic, consume, registry, caplog):
    caplog.set_level(logging.DEBUG)
    kafka.produce(topic, [row(0), framed(2, json.dumps(row(1)).encode()), row(2)])
    reader = consume(schema_registry=registry.url)
    registry.down = True
    assert reader.until(lambda: "Cannot use the Schema Registry" in caplog.text).numbers == [0]
    assert not reader.source.caught_up(f"{topic}/0")
    registry.down = False
    assert reader.drain() == [0, 1, 2]
    assert "cret" not in caplog.text and base64.b64encode(b"ann:s3/cret").decode() not in caplog.text


def test_a_replica_that_has_not_yet_heard_of_a_schema_costs_no_message(kafka, topic, consume, registry):
    kafka.produce(topic, [framed(5, login(number)) for number in range(3)])
    reader = consume(schema_registry=registry.url)
    registry.misses = [True] * 3
    assert reader.drain() == [0, 1, 2]
    assert registry.misses == []


def test_a_schema_that_was_missing_is_asked_for_again(
    kafka, topic, consume, registry, impatient, monkeypatch
):
    kafka.produce(topic, [framed(7, login(0))])
    reader = consume(schema_registry=registry.url)
    assert reader.drain() == [] and len(reader.rejects) == 1
    monkeypatch.setitem(ANSWERS, "/schemas/ids/7", ANSWERS["/schemas/ids/5"])
    monkeypatch.setattr(schemas, "MISS_SECONDS", 0)
    kafka.produce(topic, [framed(7, login(1))])
    assert reader.rows(2) == [1]


def test_of_many_stray_messages_only_the_first_is_waited_for(
    kafka, topic, consume, registry, impatient, caplog
):
    kafka.produce(topic, [*(framed(number, b"\1") for number in range(100, 110)), framed(5, login(3))])
    assert consume(schema_registry=registry.url).drain() == [3]
    assert caplog.text.count("wait a while") == 1


def test_a_wrong_password_is_named_at_the_start(consume, registry):
    with pytest.raises(PeerdriftError, match="answers 401") as caught:
        consume(schema_registry=registry.url.replace("s3", "s4"))
    assert "cret" not in str(caught.value)


def login(number, user=1):
    return avro(LOGIN, {"n": number, "ts": START, "user": Decimal(user)})


def test_a_schema_with_a_wrong_default_is_used_and_a_broken_one_holds_nothing_up(
    kafka, topic, consume, registry
):
    kafka.produce(topic, [framed(6, b"\1"), framed(5, login(3))])
    reader = consume(schema_registry=registry.url)
    assert reader.drain() == [3]
    assert [reject.cause for reject in reader.rejects] == ["not a valid Avro schema"]


def test_a_header_may_name_the_schema_whatever_byte_the_value_begins_with(kafka, topic, consume, registry):
    kafka.produce(topic, [login(0), login(-62), login(1)], headers={"__value_schema_id": b"\1" + GUID.bytes})
    assert consume(schema_registry=registry.url).drain() == [-62, 0, 1]


def test_long_decimal_ids_stay_apart(kafka, topic, consume, registry):
    users = [10**25, 10**25 + 1]
    kafka.produce(topic, [framed(5, login(1, user)) for user in users])
    reader = consume(schema_registry=registry.url)
    reader.drain()
    assert [cell for events in reader.events for [cell] in events.entities.cells()] == list(map(str, users))


def test_a_schema_may_be_a_union_of_references(kafka, topic, consume, registry, monkeypatch):
    references = [{"name": name, "subject": name, "version": 1} for name in ("Source", "Login")]
    monkeypatch.setitem(
        ANSWERS, "/schemas/ids/8", {"schema": '["Source", "Login"]', "references": references}
    )
    for schema in (SOURCE, LOGIN):
        path = f"/subjects/{schema['name']}/versions/1?deleted=true"
        monkeypatch.setitem(ANSWERS, path, {"schema": json.dumps(schema)})
    kafka.produce(topic, [framed(8, b"\2" + login(4))])
    assert consume(schema_registry=registry.url).drain() == [4]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ({"type": "long", "logicalType": "timestamp-millis"}, 2**63 - 1),
        ({"type": "string", "logicalType": "uuid"}, ""),
        ({"type": "bytes", "logicalType": "decimal", "precision": 2, "scale": 5}, b"\1"),
        ({"type": "bytes", "logicalType": "decimal"}, b"\1"),
    ],
)
def test_an_invalid_logical_type_costs_no_other_field(
    kafka, topic, consume, registry, monkeypatch, kind, value
):
    fields = [{"name": "ts", "type": "long"}, {"name": "n", "type": PRICE}, {"name": "odd", "type": kind}]
    schema = {"type": "record", "name": "Odd", "fields": fields}
    monkeypatch.setitem(ANSWERS, "/schemas/ids/8", {"schema": json.dumps(schema)})
    kafka.produce(
        topic, [framed(8, avro("long", START) + avro(PRICE, Decimal(7)) + avro(kind["type"], value))]
    )
    assert consume(schema_registry=registry.url).drain() == [7]


def test_the_subject_tells_apart_the_ids_of_two_contexts(kafka, topic, consume, registry, monkeypatch):
    monkeypatch.setitem(ANSWERS, f"/schemas/ids/4?subject={topic}-value", ANSWERS["/schemas/ids/5"])
    kafka.produce(topic, [framed(4, login(9))], key=framed(4, avro("string", "ann")))
    reader = consume(
        schema_registry=registry.url, decoder=Decoder(Fields(time="ts", entity="$key", numbers=("n",)))
    )
    assert reader.drain() == [9]
    assert reader.events[0].entities.cells() == [["ann"]]


def descriptor(text):
    serialized = text_format.Parse(f'syntax: "proto3" {text}', FileDescriptorProto()).SerializeToString()
    return {"schemaType": "PROTOBUF", "schema": base64.b64encode(serialized).decode()}


def test_protobuf_is_read_with_its_imports_and_nested_types(kafka, topic, consume, registry, monkeypatch):
    who = descriptor('message_type {name: "Who" field {name: "user_name" number: 1 type: TYPE_STRING}}')
    events = descriptor("""
        package: "shop" dependency: ["who.proto", "google/protobuf/timestamp.proto", "confluent/meta.proto"]
        message_type {name: "Other"}
        message_type {name: "Outer" nested_type {name: "Login"
            field {name: "ts" number: 1 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp"}
            field {name: "n" number: 2 type: TYPE_INT64}
            field {name: "who" number: 3 type: TYPE_MESSAGE type_name: ".Who"}}}
    """) | {"references": [{"name": "who.proto", "subject": "who", "version": 1}]}
    for path in ("/schemas/ids/8", f"/schemas/guids/{UUID(int=8)}"):
        monkeypatch.setitem(ANSWERS, path, {"schemaType": "PROTOBUF", "schema": "syntax = ..."})
        monkeypatch.setitem(ANSWERS, f"{path}?format=serialized", events)
    monkeypatch.setitem(ANSWERS, "/subjects/who/versions/1?deleted=true&format=serialized", who)
    stamp = timestamp_pb2.Timestamp(seconds=START).SerializeToString()
    zero, way = bytes([0x0A, len(stamp), *stamp]) + b"\x1a\5\x0a\3ann", b"\4\2\0"
    kafka.produce(topic, [framed(8, way + zero), framed(8, way + b"\xff"), framed(8, way + zero + b"\x10\7")])
    kafka.produce(topic, [zero + b"\x10\x09"], headers={"__value_schema_id": b"\1" + UUID(int=8).bytes + way})
    decoder = Decoder(Fields(time="ts", entity="who.user_name", numbers=("n",)))
    reader = consume(schema_registry=registry.url, decoder=decoder)
    assert reader.drain() == [0, 7, 9]
    assert (reader.events[0].time[0], reader.events[0].entities.cell(0)) == (START * SECOND, ["ann"])
    assert [reject.cause for reject in reader.rejects] == ["not valid Protobuf"]


@pytest.mark.parametrize("before", ["", "payload."])
def test_debeziums_json_is_unwrapped_and_its_tombstones_are_skipped(kafka, topic, consume, before):
    price = {"field": "n", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": [price]}]}
    changes = [
        {"schema": schema, "payload": {"after": {"n": digits}, "source": {"ts_ms": START * 1000}}}
        for digits in ("BOI=", "/5w=", 3)
    ]
    key = json.dumps({"schema": {"type": "struct"}, "payload": {"id": 17}}).encode()
    kafka.produce(topic, [*changes, b"", {"schema": None, "payload": None}], key=key)
    fields = Fields(time=f"{before}source.ts_ms", entity=f"$key.{before}id", numbers=(f"{before}after.n",))
    reader = consume(decoder=Decoder(fields))
    reader.drain()
    assert [n for events in reader.events for n in events.numbers[:, 0]] == [12.5, -1, 3]
    assert (reader.events[0].entities.cell(0), reader.rejects) == (["17"], [])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"sasl.mechanism": "AWS_MSK_IAM"}, "MSK's IAM"),
        ({"sasl.mechanism": "OAUTHBEARER"}, "MSK's IAM"),
        ({"sasl.mechanism": "OAUTHBEARER", "oauth_cb": "signer"}, "MSK's IAM"),
        ({"sasl.mechanism": "GSSAPI"}, "Kerberos"),
    ],
)
def test_a_login_that_cannot_work_is_refused_by_name(consume, options, named):
    with pytest.raises((PeerdriftError, ValueError), match=f"{named}.*SCRAM-SHA-512"):
        consume(options={"security.protocol": "SASL_PLAINTEXT"} | options)
