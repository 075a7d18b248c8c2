"""kill -9 at random moments must leave the alert log and the file sink as an undisturbed run leaves them.

python -m benchmarks.crashes [--kills 50] [--cases file:1 file:2 kafka:1 kafka:2]
"""

import argparse
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import psutil

from benchmarks.receiver import Receiver
from benchmarks.workload import family
from tests.kafka import PARTITIONS, KafkaCluster
from tests.pipeline import COMMAND, append, configure, facts, logged, peerdrift, read, rows_read, stream

ROWS_PER_KILL = 250


def survive(folder: Path, source: dict, workers: int, kills: int, rows: int) -> None:
    random = Random(workers)
    calm, rough = folder / "calm", folder / "rough"
    peerdrift("run", configure(calm, source=source))
    with Receiver() as receiver:
        sinks = [{"type": "file", "path": "alerts.jsonl"}, {"type": "webhook", "url": receiver.url}]
        config = configure(rough, source=source, state={"snapshot_seconds": 0.1}, sinks=sinks)
        for kill in range(kills):
            command = [*COMMAND, "run", config, "--workers", str(workers), "--batch-size", "2"]
            process = psutil.Popen(command, stderr=subprocess.PIPE)
            if kill % 10 == 9:  # while it starts
                time.sleep(random.uniform(0, 3))
            else:
                wait_for_work(process, rough / "state", 0.8 * rows * (kill + random.random()) / kills)
                time.sleep(random.uniform(0, 0.05))
            assert process.poll() is None, (
                f"it ended before kill {kill + 1}: {process.stderr.read().decode()}"
            )
            members = family(process)
            for victim in random.choice([members, *([member] for member in members)]):
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
            process.communicate()
        peerdrift("run", config, "--workers", workers)

    expected = (calm / "alerts.jsonl").read_bytes()
    assert logged(rough / "state") == expected, "the alert log differs"
    assert (rough / "alerts.jsonl").read_bytes() == expected, "the file sink differs"
    assert set(receiver.ids) == {alert["id"] for alert in read(calm / "alerts.jsonl")}, "the webhook differs"
    assert facts(rough / "state")["rows"] == facts(calm / "state")["rows"], "the counts of rows differ"
    assert len(read(rough / "state/rejects.jsonl")) == len(read(calm / "state/rejects.jsonl"))
    repeats = len(receiver.ids) - len(set(receiver.ids))
    print(
        f"{kills} kills, {rows:,} rows, {len(set(receiver.ids))} alerts: identical; {repeats} webhook repeats"
    )


def wait_for_work(process: psutil.Popen, state: Path, rows: float) -> None:
    """Until this very process has reported, and has read that far."""
    before = facts(state)
    while process.poll() is None and (facts(state) == before or rows_read(state) < rows):
        time.sleep(0.03)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--cases", nargs="+", default=["file:1", "file:2", "kafka:1", "kafka:2"])
    options = parser.parse_args()
    events = stream(hours=8 + options.kills * ROWS_PER_KILL // 600, odd_every=300)
    for row in range(1000, len(events), 1000):
        events[row] = events[row - 500]  # late
    for case in options.cases:
        kind, workers = case.split(":")
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            if kind == "kafka":
                cluster = stack.enter_context(KafkaCluster())
                topic = cluster.new_topic()
                for partition in range(PARTITIONS):
                    cluster.produce(topic, events[partition::PARTITIONS], partition)
                source = {"type": "kafka", "brokers": cluster.address, "topics": [topic], "follow": False}
            else:
                for number in range(2):
                    append(folder / f"{number}.jsonl", events[number::2])
                source = {"path": str(folder / "*.jsonl")}
            print(f"{kind}, {workers} worker(s): ", end="", flush=True)
            survive(folder, source, int(workers), options.kills, len(events))


if __name__ == "__main__":
    main()
