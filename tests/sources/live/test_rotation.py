import gzip
import os
import random
import shutil
from functools import partial

import pytest

from peerdrift.config.runtime import WindowSettings
from peerdrift.core.windows import Windows
from peerdrift.ordering.journalled_reader import JournalledReader, ReadMode
from peerdrift.ordering.sequencer import Sequencer
from tests.servers import wait_until
from tests.sources.live.reading import append, lines


def shift(folder):
    for path in sorted(folder.glob("app.log.*"), key=lambda path: -int(path.name.split(".")[2])):
        _, _, number, *packed = path.name.split(".")
        path.rename(folder / ".".join(["app.log", str(int(number) + 1), *packed]))


def rename(folder, between=lambda: None):
    shift(folder)
    (folder / "app.log").rename(folder / "app.log.1")
    between()
    (folder / "app.log").touch()


def copy_truncate(folder, between=lambda: None):
    shift(folder)
    data = (folder / "app.log").read_bytes()
    for half in (data[: len(data) // 2], data[len(data) // 2 :]):
        append(folder / "app.log.1", half)
        between()
    os.truncate(folder / "app.log", 0)


def compress(folder, between=lambda: None):
    rename(folder, between)
    packed = gzip.compress((folder / "app.log.1").read_bytes())
    for half in (packed[: len(packed) // 2], packed[len(packed) // 2 :]):
        append(folder / "app.log.1.gz", half)
        between()
    (folder / "app.log.1").unlink()


ROTATIONS = [rename, copy_truncate, compress]


@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
@pytest.mark.parametrize("rotate", ROTATIONS)
def test_several_rotations_while_stopped_lose_and_repeat_nothing(logs, follow, rotate, pattern):
    append(logs / "app.log", lines(0, 100))
    first = follow(pattern)
    first.turn()
    positions = first.stop()
    for start in (100, 200, 300):
        append(logs / "app.log", lines(start, start + 10))
        rotate(logs)
        append(logs / "app.log", lines(start + 10, start + 100))
    assert first.numbers + follow(pattern, positions).drain() == list(range(400))


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("new_name", ["yesterday", "old/app.log.1"])
def test_a_file_is_found_under_a_name_that_the_glob_does_not_match(logs, follow, new_name, stopped):
    (logs / "old").mkdir()
    append(logs / "other", lines(900, 905))
    append(logs / "app.log", lines(0, 10))
    reader = follow()
    reader.drain()
    positions = reader.stop() if stopped else None
    (logs / "app.log").rename(logs / new_name)
    if stopped:
        reader.source = follow(positions=positions).source
    reader.drain()
    append(logs / new_name, lines(10, 20))
    assert reader.drain() == list(range(20))


def test_files_rotated_before_the_first_run_are_left_out(logs, follow):
    append(logs / "app.log.1", lines(100, 120))
    append(logs / "app.log", lines(0, 10))
    reader = follow()
    compress(logs)
    assert reader.drain() == list(range(10))
    assert follow(positions=reader.stop()).drain() == []


def test_a_writer_that_does_not_append_is_followed_past_its_hole(logs, follow):
    with (logs / "app.log").open("wb", buffering=0) as writer:
        writer.write(lines(0, 3000))
        reader = follow()
        reader.drain()
        copy_truncate(logs)
        writer.write(lines(3000, 3010))
    assert reader.drain() == list(range(3010))
    assert not reader.rejects


def test_a_file_that_is_replaced_by_a_longer_copy_goes_on(logs, follow):
    append(logs / "app.log", lines(0, 30))
    reader = follow()
    reader.drain()
    append(shutil.copy(logs / "app.log", logs / ".new"), lines(30, 40))
    (logs / ".new").replace(logs / "app.log")
    assert reader.drain() == list(range(40))


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_writes_rotations_and_crashes_gives_each_row_once_as_a_replay_does(logs, follow, seed):
    chance = random.Random(seed)
    pattern = chance.choice(["app.log", "app.log*"])
    banner = chance.choice([b"", b"starting up\n"])
    append(logs / "app.log", banner)
    reader = follow(pattern)
    start = snapshot = reader.positions()
    kept, written = {}, 0

    def meanwhile():
        nonlocal snapshot, kept
        for _ in range(chance.choice([0, 0, 1, 3])):
            reader.turn()
        if chance.random() < 0.3:
            snapshot, kept = reader.positions(), {name: [*rows] for name, rows in reader.by_partition.items()}
        if chance.random() < 0.2:
            reader.source.close()
            reader.source = follow(pattern, snapshot).source
            reader.by_partition.clear()
            reader.by_partition.update({name: [*rows] for name, rows in kept.items()})

    for _ in range(25):
        data = lines(written, written := written + chance.choice([1, 3, 80]))
        torn = chance.randrange(len(data))
        for part in (data[:torn], data[torn:]):
            append(logs / "app.log", part)
            meanwhile()
        if chance.random() < 0.4:
            chance.choice(ROTATIONS)(logs, meanwhile)
            append(logs / "app.log", banner)
    assert reader.drain() == list(range(written))
    assert {reject.raw for reject in reader.rejects} <= {"starting up"}
    replay = follow(pattern, start, replaying=True)
    replay.finish()
    assert replay.by_partition == reader.by_partition


@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
def test_rotation_between_any_two_system_calls_gives_each_row_once(logs, follow, pattern, monkeypatch):
    def write():
        for start in range(0, 3000, 100):
            for number in range(start, start + 100, 20):
                yield append(logs / "app.log", lines(number, number + 20))
            yield ROTATIONS[start // 100 % 3](logs)

    def interrupted(call, *arguments, **options):
        if not writer.gi_running and chance.random() < 0.1:
            next(writer, None)
        return call(*arguments, **options)

    reader, writer, chance = follow(pattern), write(), random.Random(0)
    with monkeypatch.context() as patch:
        # The writer moves only with the reader, so on a busy machine a rotation outlasts the tests' patience.
        patch.setattr("peerdrift.sources.live.files.reader.ROTATION_SECONDS", 60)
        for name in ("open", "stat", "fstat", "pread", "scandir"):
            patch.setattr(os, name, partial(interrupted, getattr(os, name)))
        reader.until(lambda: writer.gi_frame is None, 60)
    reader.rows(3000)
    assert reader.drain() == list(range(3000))


def at_the_next_read(monkeypatch, before=lambda: None, after=lambda: None):
    pread = os.pread

    def interrupted(*arguments):
        monkeypatch.setattr(os, "pread", pread)
        before()
        data = pread(*arguments)
        after()
        return data

    monkeypatch.setattr(os, "pread", interrupted)


def test_a_gzip_file_that_fills_as_it_is_first_read_is_not_taken_for_text(logs, follow, monkeypatch):
    packed = gzip.compress(lines(0, 100), compresslevel=0)  # so that it holds line ends
    (logs / "app.log.1.gz").touch()
    at_the_next_read(monkeypatch, after=lambda: append(logs / "app.log.1.gz", packed))
    reader = follow("app.log*")
    assert reader.rows(100) == list(range(100))
    assert (len(reader.source.partitions()), reader.rejects) == (1, [])


def test_a_file_that_is_truncated_as_it_is_first_read_owes_nothing_of_its_old_length(
    logs, follow, monkeypatch
):
    append(logs / "app.log", lines(0, 100))
    at_the_next_read(
        monkeypatch, before=lambda: (copy_truncate(logs), append(logs / "app.log", lines(100, 120)))
    )
    reader = follow("app.log*")
    assert reader.rows(120) == reader.drain() == list(range(120))


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_rows_after_a_rotation_do_not_wait_for_the_old_file_to_turn_idle(logs, follow, rotate):
    append(logs / "app.log", lines(0, 50))
    sequencer = Sequencer(Windows("1h"), "1m", 4096, scores_records=False)
    settings = WindowSettings(idle="1h")
    reader = JournalledReader(
        follow().source, sequencer, logs.parent / "history.db", settings, ReadMode(follow=True)
    )

    def poll_until(condition):
        wait_until(lambda: [*reader.poll(100), condition()][-1], 10)

    poll_until(lambda: sequencer.waiting == 50)
    rotate(logs)
    append(logs / "app.log", lines(50, 500))
    poll_until(lambda: sequencer.outcomes["used"] > 400)
    if rotate is rename:
        append(logs / "app.log.1", lines(500, 501))
        poll_until(lambda: sequencer.outcomes["used"] + sequencer.waiting == 501)
    assert sequencer.outcomes["late"] == 0


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_a_longer_file_that_only_begins_alike_is_not_taken_for_a_rotated_one(logs, follow, rotate):
    append(logs / "everything", lines(0, 500))
    append(logs / "app.log", lines(0, 100))
    reader = follow("app.log")
    for end in (100, 200):
        reader.rows(end)
        rotate(logs)
        append(logs / "app.log", lines(end, end + 100))
    reader.rows(300)
    assert reader.keep_trying(0.2) == list(range(300))
