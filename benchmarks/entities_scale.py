"""What closing a window costs as entities grow, and whether memory levels off under one-off data.

python benchmarks/entities_scale.py [ENTITIES ...]
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.config.settings import Settings
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.core.windows import DAY, Window
from peerdrift.detectors.contract import Moment, Scope
from peerdrift.detectors.drift.detector import DriftDetector
from peerdrift.state.codec import encode

NUMBERS = tuple(f"n{column}" for column in range(8))
FIELDS = Fields(time="ts", entity="user", attributes=("action", "resource"), numbers=NUMBERS)
RECORDS, WINDOWS = 10, 5  # for each entity


def texts(prefix: str, codes: np.ndarray) -> Texts:
    used, picks = np.unique(codes, return_inverse=True)
    return Texts.from_codes(
        np.ones_like(codes), np.array([f"{prefix}{code}" for code in used], object), picks
    )


def events_of(index: int, users: np.ndarray, teams: int, resources: np.ndarray | None = None) -> Events:
    """Each team has its own resources, favourite actions and typical numbers."""
    random, size, team = np.random.default_rng([1, index]), len(users), users % teams
    numbers = np.random.default_rng(0).normal(100, 10, (teams, len(NUMBERS)))[team]
    for column in numbers.T:
        column += random.normal(0, 5, size)
    if resources is None:
        resources = team * 10 + random.integers(10, size=size)
    attributes = texts("a", (team + random.geometric(0.5, size)) % 12), texts("r", resources)
    times = index * DAY + np.arange(size) * (DAY // size)
    return Events.unnamed(times, np.arange(size), Texts.blank(size), texts("u", users), attributes, numbers)


def untaught() -> DriftDetector:
    return DriftDetector(Scope(FIELDS, Settings(fields=FIELDS)))


def teach(detector: DriftDetector, events: Events, index: int) -> None:
    window = Window(index * DAY, (index + 1) * DAY)
    detector.update(events, window)
    detector.commit(detector.score(Moment(window, window.end, detector.peers())))


def close_windows(entities: int, teams: int) -> None:
    warm = untaught()
    for index in range(2):  # loads the compiled kernels
        teach(warm, events_of(index, np.arange(500) % 50, 2), index)
    detector, costs = untaught(), []
    for index in range(WINDOWS):
        users = np.random.default_rng([2, index]).integers(entities, size=entities * RECORDS)
        events = events_of(index, users, teams)
        started = time.process_time()
        teach(detector, events, index)
        costs.append(time.process_time() - started)
        del events
    groups = len(np.unique(detector.state()["table"]["groups"]))
    stored = len(encode(detector.state())) / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    figures = f"{np.median(costs):6.2f} {max(costs):7.2f} {peak:8.0f} {stored:9.1f}"
    print(f"{entities:9,} {groups:6} {figures}", flush=True)


def one_offs(windows: int = 100, each: int = 10_000) -> None:
    """In each window, entities that never return hold values that never do. 200 others stay."""
    detector = untaught()
    for index in range(windows):
        users = np.append(np.arange(2000) % 200, 200 + index * each + np.arange(each))
        resources = np.append(users[:2000] % 20, 20 + index * each + np.arange(each))
        teach(detector, events_of(index, users, 20, resources), index)
        if (index + 1) % 20 == 0:
            print(f"{(index + 1) * each:9,} one-offs: {len(encode(detector.state())) / 1e6:5.1f} MB stored")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("entities", type=int, nargs="*", default=[20_000, 200_000])
    parser.add_argument("--teams", type=int, default=20)
    parser.add_argument(
        "--one-offs", action="store_true", help="instead, a million one-off entities and values"
    )
    args = parser.parse_args()
    if args.one_offs:
        return one_offs()
    print(" entities groups  CPU-s slowest  peak MB stored MB", flush=True)
    for entities in args.entities:
        with ProcessPoolExecutor(1) as fresh:  # so that each has its own peak of memory
            fresh.submit(close_windows, entities, args.teams).result()
    return None


if __name__ == "__main__":
    main()
