"""Protobuf to Python's values, by descriptors that a Schema Registry gives."""

import base64
import io
import re
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import fastavro
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

from peerdrift.sources.formats.tables import Unreadable

BUILT_IN = re.compile(
    r"((?:google/protobuf|google/type|confluent)(?:/\w+)+)\.proto"
)  # no registry lists these


def protobuf_reader(schemas: Mapping[str, str]) -> Callable[[bytes], Any]:
    """For the last of these files, which may import the others. Each is a descriptor in base64."""
    pool = DescriptorPool()
    try:
        file = _added(list(schemas)[-1], schemas, pool, set())
    except Exception as error:  # protobuf raises many kinds
        unreadable = Unreadable(f"not a valid Protobuf schema: {error!r}")
        return lambda _: unreadable
    return partial(_read, file, pool)


def _added(name: str, schemas: Mapping[str, str], pool: Any, done: set[str]) -> Any:
    if built_in := BUILT_IN.fullmatch(name):
        package = "confluent_kafka.schema_registry." if name.startswith("confluent") else ""
        serialized = import_module(f"{package}{built_in[1].replace('/', '.')}_pb2").DESCRIPTOR.serialized_pb
    else:
        serialized = base64.b64decode(schemas[name], validate=True)
    file = FileDescriptorProto.FromString(serialized)
    file.name = name
    done.add(name)
    for dependency in file.dependency:
        if dependency not in done:
            _added(dependency, schemas, pool, done)
    pool.Add(file)
    return file


def _read(file: Any, pool: Any, payload: bytes) -> Any:
    """The payload begins with the way to its type among the file's, in the integers that Avro has too."""
    try:
        integer = partial(fastavro.schemaless_reader, stream := io.BytesIO(payload), "int", None)
        names, types = [file.package], file.message_type
        for index in [integer() for _ in range(integer())] or [0]:  # type: ignore[arg-type]
            names.append(types[index].name)
            types = types[index].nested_type
        kind = GetMessageClass(pool.FindMessageTypeByName(".".join(filter(None, names))))
        return MessageToDict(
            kind.FromString(stream.read()),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=pool,
        )
    except Exception as error:
        return Unreadable(f"not valid Protobuf: {error!r}")
