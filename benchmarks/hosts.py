"""Two hosts in network namespaces of their own must give one host's alerts, also through kills.

sudo python -m benchmarks.hosts [--kills 6]
"""

import argparse
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.crashes import wait_for_work
from benchmarks.workload import family
from tests.pipeline import COMMAND, append, configure, facts, logged, peerdrift, stream

ADDRESSES = ["10.77.0.1", "10.77.0.2"]


@contextmanager
def namespaces() -> Iterator[list[list[str]]]:
    """For each host, what a command must begin with in order to run there. One cable joins the two."""
    names = [f"peerdrift-{os.getpid()}-{host}" for host in range(2)]
    with ExitStack() as stack:
        for name in names:
            ip("netns add", name)
            stack.callback(ip, "netns delete", name)
        ip("link add cable netns", names[0], "type veth peer name cable netns", names[1])
        for name, address in zip(names, ADDRESSES, strict=True):
            for setting in (f"address add {address}/24 dev cable", "link set cable up", "link set lo up"):
                ip("-netns", name, setting)
        yield [["ip", "netns", "exec", name] for name in names]


def ip(*words: str) -> None:
    subprocess.run(["ip", *" ".join(words).split()], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=6)
    kills = parser.parse_args().kills
    events = stream(hours=8 + 2 * kills, odd_every=300)
    with TemporaryDirectory() as name, namespaces() as hosts, ExitStack() as stack:
        alone, *folders = (Path(name, own) for own in ("alone", "host-0", "host-1"))
        for folder in (alone, folders[0]):  # host 1 has neither the log nor the state
            append(folder / "logs/a.jsonl", events)
        peerdrift("run", configure(alone))

        redis = ["redis-server", "--bind", ADDRESSES[0], "--protected-mode", "no", "--save", ""]
        stack.callback(subprocess.Popen([*hosts[0], *redis], stdout=subprocess.DEVNULL).kill)
        state = {"store": f"redis://{ADDRESSES[0]}", "name": "shop", "snapshot_seconds": 0.1}
        cluster = {"hosts": [f"{address}:7000" for address in ADDRESSES]}
        commands = [
            [*host, *COMMAND, "run", configure(folder, state=state, cluster=cluster), "--host", str(number)]
            for number, (host, folder) in enumerate(zip(hosts, folders, strict=True))
        ]
        shared = folders[0] / "state"
        for kill in range(kills):
            runs = [psutil.Popen([*each, "--batch-size", "2"], stderr=subprocess.PIPE) for each in commands]
            wait_for_work(runs[0], shared, 0.8 * len(events) * (kill + 1) / kills)
            assert runs[0].poll() is None, (
                f"it ended before kill {kill + 1}: {runs[0].stderr.read().decode()}"
            )
            for victim in family(runs[1 - kill % 2]):
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
            assert all(run.wait(60) for run in runs), "a host has outlived the other's failure"
        assert not any(run.wait() for run in [subprocess.Popen(each) for each in commands])

        expected = (alone / "alerts.jsonl").read_bytes()
        assert logged(shared) == (folders[0] / "alerts.jsonl").read_bytes() == expected, "the alerts differ"
        assert facts(shared)["rows"] == facts(alone / "state")["rows"], "the counts of rows differ"
        print(f"{kills} kills, {len(events):,} rows, {len(expected.splitlines())} alerts: identical")


if __name__ == "__main__":
    main()
