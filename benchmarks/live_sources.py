"""The CPU time of `run` on each kind of source, against a scan of the same events.

python -m benchmarks.live_sources [--events 1000000] [--workers 1] [file] [kafka] [avro] [log]

Kafka is librdkafka's built-in cluster. Neither its CPU time nor the producer's is counted.
"""

import argparse
import io
import time
from collections.abc import Callable, Iterable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import fastavro
import orjson
from confluent_kafka import Producer

from benchmarks.workload import FIELDS, NUMBERS, OPTIONS, children_cpu, events, measure, write
from tests.kafka import KafkaCluster
from tests.pipeline import COMMAND, configure, facts, running

ENTITIES, PER_WINDOW = 20_000, 100_000
PARTITIONS = 12
MOST_UNREAD = 200_000  # messages; the cluster keeps only 5 MB in each partition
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
    def wait_for(rows: int) -> None:
        while sum(facts(folder / "state").get("rows", {}).get(key, 0) for key in ("read", "waiting")) < rows:
            assert process.poll() is None, config.with_suffix(".log").read_text()
            time.sleep(0.1)

    messages = [(encode(event), event["user"]) for event in stream]  # so that the producer keeps ahead
    with KafkaCluster() as cluster, HTTPServer(("127.0.0.1", 0), OneSchema) as registry:
        cluster.control("topic_create", "events", PARTITIONS, 1)
        # A real broker gives a backlog in large fetches, and this one only one of the producer's batches.
        producer = Producer({"bootstrap.servers": cluster.address, "linger.ms": 100, "log_level": 0})
        source = {"type": "kafka", "brokers": cluster.address, "topics": ["events"]}
        if encode is as_avro:
            Thread(target=registry.serve_forever, daemon=True).start()
            source["schema_registry"] = f"http://127.0.0.1:{registry.server_port}"
        config, before = configure(folder, source=source, fields=FIELDS), children_cpu()
        with running(config, "--workers", workers) as process:
            for sent, (value, key) in enumerate(messages):
                if sent % 20_000 == 0:
                    producer.flush()
                    wait_for(sent - MOST_UNREAD)
                producer.produce("events", value, key)
            producer.flush()
            wait_for(len(messages))
        assert facts(folder / "state")["rows"]["rejected"] == 0
        return children_cpu() - before  # the broker has not ended, so it is not yet counted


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
