"""The CPU time of `run` on each kind of source, against a scan of the same events.

python -m benchmarks.live_sources [--events 1000000] [--workers 1] [file] [kafka] [avro] [log]

Kafka is librdkafka's built-in cluster, whose CPU time is not counted. The topic is filled beforehand.
"""

import argparse
import io
from collections.abc import Callable, Iterable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import fastavro
import orjson
from confluent_kafka import Producer

from benchmarks.workload import FIELDS, NUMBERS, OPTIONS, events, measure, write
from tests.kafka import KafkaCluster
from tests.pipeline import COMMAND, configure, facts

ENTITIES, PER_WINDOW = 20_000, 100_000
PARTITIONS = 12
# The cluster keeps only 5 MB in each partition, so a million events fit only if they are compressed. And
# where a real broker gives a backlog in large fetches, this one gives one of the producer's batches.
PRODUCING = {"compression.type": "zstd", "linger.ms": 1000, "log_level": 0}
TYPES = {"ts": "long", "user": "string", "action": "string", "resource": "string"}
SCHEMA = {
    "type": "record",
    "name": "Event",
    "fields": [{"name": name, "type": TYPES.get(name, "double")} for name in (*TYPES, *NUMBERS)],
}
PARSED_SCHEMA = fastavro.parse_schema(SCHEMA)


class OneSchema(BaseHTTPRequestHandler):
    """A Schema Registry that gives the same answer to every question."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(orjson.dumps({"schema": orjson.dumps(SCHEMA).decode()}))

    def log_message(self, *_: object) -> None:
        pass


def as_avro(event: dict) -> bytes:
    fastavro.schemaless_writer(payload := io.BytesIO(), PARSED_SCHEMA, event)
    return b"\0\0\0\0\1" + payload.getvalue()


def as_logfmt(event: dict) -> str:
    return " ".join(f"{name}={value}" for name, value in event.items()) + "\n"


def scan(path: Path, workers: int) -> float:
    options = ["--window", "1h", "--workers", workers, "--out", path.parents[1] / "out"]
    return measure(*COMMAND, "scan", path, *OPTIONS, *options).cpu


def run_on_file(folder: Path, path: Path, workers: int = 1) -> float:
    config = configure(folder, source={"path": str(path)}, fields=FIELDS)
    return measure(*COMMAND, "run", config, "--workers", workers).cpu


def run_on_kafka(
    folder: Path, stream: Iterable[dict], encode: Callable[[dict], bytes] = orjson.dumps, workers: int = 1
) -> float:
    with KafkaCluster() as cluster, HTTPServer(("127.0.0.1", 0), OneSchema) as registry:
        cluster.control("topic_create", "events", PARTITIONS, 1)
        producer, sent = Producer({"bootstrap.servers": cluster.address} | PRODUCING), 0
        for sent, event in enumerate(stream, 1):
            producer.produce("events", encode(event), event["user"])
            if sent % 20_000 == 0:
                producer.flush()
        producer.flush()
        source = {"type": "kafka", "brokers": cluster.address, "topics": ["events"], "follow": False}
        if encode is as_avro:
            Thread(target=registry.serve_forever, daemon=True).start()
            source["schema_registry"] = f"http://127.0.0.1:{registry.server_port}"
        cost = measure(*COMMAND, "run", configure(folder, source=source, fields=FIELDS), "--workers", workers)
    assert facts(folder / "state")["rows"]["used"] == sent, "the cluster cannot keep so many events"
    return cost.cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=["file", "kafka", "avro", "log"])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    count, workers = options.events, options.workers
    with TemporaryDirectory() as name:
        path = write(Path(name, "file/logs/events.jsonl"), count, ENTITIES, PER_WINDOW)
        scans = {"JSON": scan(path, workers)}
        print(f"{'scan':8}{count / scans['JSON']:10,.0f} events a CPU-second", flush=True)
        for source in options.sources:
            stream, against = events(count, ENTITIES, PER_WINDOW / 3600), "JSON"
            if source == "file":
                cpu = run_on_file(Path(name, source), path, workers)
            elif source == "log":
                (log := Path(name, "log/logs/events.log")).parent.mkdir(parents=True)
                log.write_text("".join(map(as_logfmt, stream)))
                cpu, scans[against := "the log"] = (
                    run_on_file(Path(name, source), log, workers),
                    scan(log, workers),
                )
            else:
                encode = {"kafka": orjson.dumps, "avro": as_avro}[source]
                cpu = run_on_kafka(Path(name, source), stream, encode, workers)
            share = f"{scans[against] / cpu:.2f} of the scan of {against}"
            print(f"{source:8}{count / cpu:10,.0f} events a CPU-second, {share}", flush=True)


if __name__ == "__main__":
    main()
