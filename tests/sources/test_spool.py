import pickle
import random
import subprocess
import sys
import tracemalloc

import pytest

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events
from peerdrift.sources import file
from peerdrift.sources import spool as spooling
from peerdrift.sources.formats import batch
from peerdrift.sources.inputs import Inputs
from tests.sources.samples import drain, listed, save

FIELDS = Fields(time="ts", entity="user", numbers=("n",))
START = 1_700_000_000


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(file, "BATCH_ROWS", 1000)
    monkeypatch.setattr(spooling, "SORTED_IN_MEMORY", 0)


def make_lines(count):
    """Shuffled times with many ties, and every 50th row bad."""
    draw = random.Random(3)
    return [
        f'{{"ts": {START + draw.randrange(300)}, "user": "u{i}", "n": {i}, "pad": "{"x" * 150}"}}'
        if i % 50
        else "?"
        for i in range(1, count + 1)
    ]


LINES = make_lines(9000)


def spooled(folder, lines=LINES, **options):
    inputs = Inputs([save(folder, "\n".join(lines))], folder)
    return spooling.spool(inputs, FIELDS, folder / "spool", **options)


def test_files_that_are_each_in_order_are_merged(tmp_path):
    ordered = sorted(line for line in LINES if line != "?")
    for part in range(3):
        save(tmp_path, "\n".join(ordered[part::3]), f"part{part}")
    spool = spooling.spool(Inputs([tmp_path / "part*"], tmp_path), FIELDS, tmp_path, sort=True)
    times = [time for chunk in drain(spool.open()) for time in chunk.events.time]
    assert times == [int(line[7:17]) * 10**6 for line in ordered]


@pytest.mark.parametrize("in_memory", [0, 10**9])
def test_events_come_sorted_by_time_with_ties_in_file_order(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(spooling, "SORTED_IN_MEMORY", in_memory)
    shares = []
    spool = spooled(tmp_path, sort=True, progress=shares.append)
    chunks = drain(pickle.loads(pickle.dumps(spool)).open())
    wanted = sorted((int(line[7:17]) * 10**6, row) for row, line in enumerate(LINES) if line != "?")
    events = listed(Events.concat([chunk.events for chunk in chunks]))
    assert events == [(time, row, [], [f"u{row + 1}"], [row + 1]) for time, row in wanted]
    assert (spool.rows, sum(len(chunk.rejects) for chunk in chunks)) == (9000, 180)
    assert (shares, shares[-1]) == (sorted(shares), 1)
    assert len(shares) > 6
    assert chunks[-1].events.position(0) == f"events:{chunks[-1].events.row[0] + 1}"


def test_sorting_keeps_lists_gaps_and_bad_cells(tmp_path):
    lines = [f'{{"ts": {START + 2}, "user": ["a", "é"], "n": "?"}}', f'{{"ts": {START}, "n": -0.5}}']
    chunks = drain(spooled(tmp_path, lines, sort=True).open())
    assert [row[1:] for chunk in chunks for row in listed(chunk.events)] == [
        (1, [], [], [-0.5]),
        (0, [], ["a", "é"], [None]),
    ]
    assert [cell.raw for chunk in chunks for cell in chunk.bad_cells] == lines[:1]


def test_unsorted_rows_keep_their_order_and_rejects_their_place(tmp_path):
    chunks = drain(spooled(tmp_path, sort=False).open(), limit=64)
    assert [bool(usable) for chunk in chunks for usable in chunk.usable] == [line != "?" for line in LINES]
    assert [reject.position for chunk in chunks for reject in chunk.rejects] == [
        f"{tmp_path / 'events'}:{line}" for line in range(50, 9001, 50)
    ]
    assert all(len(c.events) == c.usable.sum() and len(c.rejects) == (~c.usable).sum() for c in chunks)


@pytest.mark.parametrize("sort", [True, False])
def test_a_source_knows_how_much_is_unread_and_each_event_s_line(tmp_path, sort):
    source = spooled(tmp_path, sort=sort).open()
    [partition] = source.partitions()
    for _ in range(40):
        chunk = source.read(partition, 77)
    assert 0 < len(chunk) <= 77
    row = chunk.events.row[-1]
    assert sort or chunk.origin(len(chunk.events) - 1) == (f"{tmp_path / 'events'}:{row + 1}", LINES[row])
    assert not source.ended(partition)
    assert source.lag() == sum(map(len, drain(source)))
    assert source.ended(partition)


def test_memory_does_not_follow_the_size_of_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "BATCH_ROWS", 1000)
    spooled(tmp_path, sort=True)  # so that no import counts
    peaks = []
    for count in (4000, 40_000):
        inputs = Inputs([save(tmp_path, "\n".join(make_lines(count)))], tmp_path)
        fields = FIELDS.model_copy(update={"encoding": "utf-8"})
        tracemalloc.start()
        source = spooling.spool(inputs, fields, tmp_path / str(count), sort=True).open()
        assert sum(map(len, iter(lambda: source.read("input", 4096), None))) == count  # noqa: B023
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_reading_back_imports_no_heavy_library(tmp_path):
    script = """
import pickle, sys
source = pickle.load(sys.stdin.buffer).open()
while chunk := source.read("input", 4096):
    last = chunk
last.origin(0)
print(sorted({"pandas", "duckdb", "chardet", "scipy"} & set(sys.modules)))
"""
    spool = pickle.dumps(spooled(tmp_path, sort=False))
    assert subprocess.check_output([sys.executable, "-c", script], input=spool).strip() == b"[]"
