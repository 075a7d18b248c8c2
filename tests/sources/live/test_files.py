import gzip
import os
import shutil
import zipfile

import pytest

from peerdrift.config.source import FileSource
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.live import check, open_source
from peerdrift.sources.live.files import disk_file, ledger
from peerdrift.sources.live.files import reader as file_reader
from peerdrift.state import codec
from tests.sources.live.reading import DECODER, START, Reader, append, lines


def upto(end):
    return list(range(end))


def test_a_half_written_line_waits_for_its_rest(logs, follow):
    data = lines(0, 3)
    append(logs / "app.log", data[:-9])
    reader = follow()
    assert reader.keep_trying(0.15) == [0, 1]
    assert reader.drain() == [0, 1]
    append(logs / "app.log", data[-9:])
    assert reader.rows(3) == upto(3)
    assert not reader.rejects


@pytest.mark.parametrize("count", [1, 3])
def test_a_whole_object_needs_no_line_end(logs, follow, count):
    append(logs / "app.log", lines(0, count).rstrip())
    reader = follow()
    assert reader.rows(count) == upto(count)
    append(logs / "app.log", b"\n" + lines(count, 5))
    assert reader.keep_trying(0.1) == upto(5)


def test_a_torn_last_line_is_rejected_at_the_end_and_cut_alike_in_a_replay(logs, follow):
    data = lines(0, 4)
    torn = len(lines(0, 3)) - 9
    append(logs / "app.log", data[:torn])
    reader = follow(follow=False)
    assert reader.finish() == [0, 1]
    assert [reject.position for reject in reader.rejects] == ["app.log:3"]
    append(logs / "app.log", data[torn:])
    replay = follow(replaying=True)
    assert replay.finish() == [0, 1, 3]
    assert len(replay.rejects) == 2


def test_the_last_row_of_a_rotated_csv_file_is_read_once_it_has_settled(logs, follow, monkeypatch):
    monkeypatch.setattr(disk_file, "SETTLE_SECONDS", 0.1)
    append(logs / "app.csv", f"ts,user,n\n{START},a,0\n{START},b,1".encode())
    reader = follow("app.csv")
    assert reader.keep_trying(0.2) == [0]
    (logs / "app.csv").rename(logs / "app.csv.1")
    assert reader.rows(2) == [0, 1]


def test_csv_files_with_one_header_are_told_apart_and_resume(logs, follow):
    for number in range(3):
        append(logs / f"{number}.csv", f"ts,user,n\n{START},a,{number}\n".encode())
    first = follow("*.csv")
    assert first.drain() == upto(3)
    append(logs / "1.csv", f"{START},a,3\n".encode())
    assert follow("*.csv", first.stop()).drain() == [3]


def test_files_that_begin_alike_are_both_read_and_keep_their_names(logs, follow):
    banner = b"starting up\n"
    append(logs / "app.log", banner + lines(0, 2))
    reader = follow()
    start = reader.positions()
    reader.drain()
    (logs / "app.log").rename(logs / "app.log.1")
    append(logs / "app.log", banner)
    reader.drain()
    append(logs / "app.log", lines(2, 9))
    assert reader.drain() == upto(9)
    reader.stop()
    again = follow(positions=start)
    again.drain()
    assert again.by_partition == reader.by_partition


def test_a_file_that_parts_from_another_after_many_lines_is_not_taken_for_its_copy(logs, follow):
    append(logs / "a.log", lines(0, 100))
    append(logs / "b.log", lines(0, 50) + lines(100, 110))
    assert set(follow("*.log").drain()) == set(range(110))


def test_a_gzipped_file_is_followed_as_it_is_written(logs, follow):
    packed = gzip.compress(lines(0, 2000)) + gzip.compress(lines(2000, 3000))
    reader = follow("*.gz")
    for start in range(0, len(packed), 1500):
        append(logs / "app.jsonl.gz", packed[start : start + 1500])
        reader.drain()
    assert reader.drain() == upto(3000)
    assert reader.source.lag() == 0


@pytest.mark.parametrize("spoil", [lambda packed: packed[:-900], lambda packed: packed[:-8] + b"\1" * 8])
def test_a_damaged_gzipped_file_is_named(logs, follow, spoil):
    append(logs / "app.gz", spoil(gzip.compress(lines(0, 3000))))
    with pytest.raises(PeerdriftError, match=r"app\.gz is damaged or cut short"):
        follow("*.gz", follow=False).finish()
    assert follow("*.gz", follow=False, if_gone="skip").finish()[:1000] == upto(1000)


def test_a_gzipped_file_that_is_damaged_at_its_start_is_named(logs, follow):
    append(logs / "app.gz", gzip.compress(lines(0, 30))[:-8] + b"\1" * 8)
    with pytest.raises(PeerdriftError, match=r"app\.gz is damaged or cut short"):
        follow("*.gz", follow=False).finish()


def test_a_deleted_file_is_read_to_its_end(logs, follow):
    append(logs / "app.log", lines(0, 500))
    reader = follow()
    reader.turn()
    (logs / "app.log").unlink()
    assert reader.drain() == upto(500)


def test_unread_rows_that_vanish_while_stopped_are_reported(logs, follow, caplog):
    append(logs / "app.log", lines(0, 500))
    reader = follow()
    reader.turn()
    positions = reader.stop()
    (logs / "app.log").write_bytes(lines(500, 510))
    read = len(lines(0, len(reader.numbers)))
    loss = f"Bytes {read:,} to {len(lines(0, 500)):,} of {logs}/app.log are gone"
    with pytest.raises(PeerdriftError, match=f"{loss}.*if_gone"):
        follow(positions=positions)
    assert follow(positions=positions, if_gone="skip").drain() == list(range(500, 510))
    assert loss in caplog.text


def test_unread_rows_that_are_truncated_away_are_reported(logs, follow):
    append(logs / "app.log", lines(0, 500))
    reader = follow()
    reader.turn()
    os.truncate(logs / "app.log", 0)
    with pytest.raises(PeerdriftError, match="are gone"):
        reader.drain()


def test_a_replay_names_a_deleted_file_that_came_after_its_checkpoint(logs, follow, monkeypatch):
    monkeypatch.setattr(file_reader, "RETIREMENT_SECONDS", 0)
    monkeypatch.setattr(disk_file, "SETTLE_SECONDS", 0)
    reader = follow("*.log")
    checkpoint = reader.positions()
    append(logs / "a.log", lines(0, 10))
    reader.drain()
    [name] = reader.source.partitions()
    (logs / "a.log").unlink()
    append(logs / "b.log", lines(10, 20))
    reader.until(lambda: name not in reader.source.partitions())
    assert reader.source.ended(name)
    with pytest.raises(UsageError, match=rf"Bytes 0 to {len(lines(0, 10))} of .*a\.log are gone"):
        follow("*.log", checkpoint, replaying=True)
    assert follow("*.log", replaying=True, since=0).finish() == list(range(10, 20))
    assert follow("*.log", reader.stop()).drain() == []


def test_a_replay_changes_nothing_in_the_state_folder(logs, follow):
    append(logs / "a.log", lines(0, 10))
    follow("*.log").drain()
    append(logs / "b.log", lines(10, 20).rstrip())
    before = {path: path.read_bytes() for path in (logs.parent / "state").iterdir()}
    replay = follow("*.log", replaying=True)
    assert replay.finish() == upto(20)
    replay.positions()
    assert before == {path: path.read_bytes() for path in (logs.parent / "state").iterdir()}


def test_half_a_record_in_the_ledger_is_dropped_and_a_lost_ledger_is_refused(logs, follow):
    append(logs / "a.log", lines(0, 10))
    reader = follow("*.log")
    reader.drain()
    positions = reader.stop()
    ledger = logs.parent / "state" / "files.ledger"
    append(ledger, b'{"name": "b')
    append(logs / "b.log", lines(10, 12))
    for _ in range(2):
        assert follow("*.log", positions).drain() == [10, 11]
    ledger.unlink()
    with pytest.raises(UsageError, match="missing or cut short"):
        follow("*.log", positions)


def test_many_finished_files_take_few_handles_and_small_positions(logs, follow, monkeypatch):
    monkeypatch.setattr(file_reader, "LISTING_SECONDS", 60)
    for number in range(600):
        data = lines(2 * number, 2 * number + 2)
        append(logs / f"{number}.log", gzip.compress(data) if number % 2 else data)
    handles = len(os.listdir("/dev/fd"))  # noqa: PTH208
    reader = follow("*.log")
    start = reader.positions()
    assert reader.drain() == upto(1200)
    assert len(os.listdir("/dev/fd")) <= handles + disk_file.MOST_HANDLES  # noqa: PTH208
    end = reader.stop()
    assert len(codec.encode(end)) < 500
    append(logs / "8.log", lines(1200, 1201))
    assert follow("*.log", end).drain() == [1200]
    recovered = follow("*.log", start)
    recovered.read(recovered.source.partitions()[0])
    assert sorted(follow("*.log", recovered.stop()).drain() + recovered.numbers) == upto(1201)


def test_the_whole_folder_can_be_moved(logs, follow):
    append(logs / "app.log", lines(0, 5))
    reader = follow()
    reader.drain()
    positions = reader.stop()
    moved = shutil.copytree(logs, logs.parent / "[moved]")
    append(moved / "app.log", lines(5, 7))
    settings = FileSource.model_validate({"path": "*.log"}, context={"folder": moved})
    again = Reader(open_source(settings, DECODER, positions, logs.parent / "state"))
    assert again.drain() == [5, 6]
    assert again.by_partition.keys() == reader.by_partition.keys()
    again.stop()


def test_a_run_does_not_read_its_own_rejects(logs, follow):
    (logs.parent / "state").mkdir()
    append(logs.parent / "state" / "rejects.jsonl", lines(5, 9))
    append(logs / "app.jsonl", lines(0, 2))
    assert follow("../**/*.jsonl").drain() == [0, 1]


def test_a_wrong_path_is_refused_or_waited_for(logs, follow, caplog):
    with pytest.raises(UsageError, match="is not a folder"):
        follow("nowhere/*.log")
    with pytest.raises(UsageError, match="No file matches"):
        follow(follow=False)
    reader = follow()
    assert "No file matches" in caplog.text
    append(logs / "app.log", lines(0, 2))
    assert reader.rows(2) == [0, 1]


def test_check_says_what_it_found_and_what_does_not_fit(logs):
    settings = FileSource(path=logs / "*.log")
    assert "no row to try yet" in check(settings, DECODER)
    append(logs / "app.log", b'{"when": 1}\n')
    with pytest.raises(UsageError, match=r"At app\.log:1: ts is missing"):
        check(settings, DECODER)
    append(logs / "app.log", lines(0, 3))
    assert "1 file with 120 bytes; 3 of 4 rows tried can be used" in check(settings, DECODER)
    assert list(logs.parent.iterdir()) == [logs]


def test_check_tells_of_a_csv_file_that_waits_for_its_header(logs):
    append(logs / "a.csv", f"when,user,n\n{START},a,0\n".encode())
    assert check(FileSource(path=logs / "a.csv"), DECODER).endswith("none under a header that names ts")


def test_caught_up_is_right_without_a_read(logs, follow):
    append(logs / "app.log", lines(0, 3))
    reader = follow()
    [name] = reader.source.partitions()
    reader.read(name)
    assert reader.source.caught_up(name)
    source = follow(positions=reader.stop()).source
    (logs / "app.log").rename(logs / "app.log.1")
    assert source.partitions() == [name]
    assert source.caught_up(name)
    append(logs / "app.log.1", lines(3, 4))
    assert source.partitions() == [name]
    assert not source.caught_up(name)


def test_half_a_line_that_is_truncated_away_is_told_of_and_stops_nothing(logs, follow, caplog):
    append(logs / "app.log", lines(0, 31)[:-9])
    reader = follow()
    reader.drain()
    (logs / "app.log").write_bytes(lines(30, 32))
    assert reader.drain() == upto(32)
    assert "are gone" in caplog.text


def test_the_ledger_stops_growing_and_every_position_that_is_needed_still_resumes(logs, follow, monkeypatch):
    monkeypatch.setattr(file_reader, "RETIREMENT_SECONDS", 0)
    monkeypatch.setattr(file_reader, "MOST_POSITIONS", 0)
    monkeypatch.setattr(disk_file, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(ledger, "LEAST_COMPACTED", 10)
    reader, kept, sizes = follow("*.log"), [], []
    for number in range(0, 240, 2):
        append(logs / "lasting.log", lines(number, number + 1))
        append(logs / f"{number}.log", lines(number + 1, number + 2))
        (logs / f"{number - 10}.log").unlink(missing_ok=True)
        reader.drain()
        kept = [*kept[-3:], reader.positions()]
        reader.source.forget_before(kept[0])
        sizes.append((logs.parent / "state/files.ledger").stat().st_size)
        if number % 22 == 20:
            assert follow("*.log", kept[0], replaying=True).finish() == list(range(number - 4, number + 2))
            reader.source = follow("*.log", reader.stop()).source
    assert reader.numbers == upto(240)
    assert max(sizes[60:]) < 1.2 * max(sizes[:30])
    with pytest.raises(UsageError, match="retention has just passed"):
        follow("*.log", {"type": "file", "ledger": 3, "marks": {}}, replaying=True)


@pytest.mark.parametrize("count", [3, 40])
def test_a_file_that_comes_back_after_it_was_given_up_is_not_read_again(logs, follow, count):
    append(logs / "a.log", lines(0, count))
    append(logs / "b.log", lines(100, 101))
    reader = follow("*.log", follow=False)
    reader.finish()
    (logs / "a.log").unlink()
    without = follow("*.log", start := reader.positions(), follow=False)
    assert (without.finish(), len(without.source.partitions())) == ([], 1)
    append(logs / "a.log", lines(0, count + 2))
    back = follow("*.log", absent := without.positions(), follow=False)
    assert back.finish() == [count, count + 1]
    assert follow("*.log", back.positions()).drain() == []
    for positions in (start, absent):
        replay = follow("*.log", positions, replaying=True)
        assert (replay.finish(), replay.by_partition) == (back.numbers, back.by_partition)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_wide_encoding_is_followed_through_restarts_and_into_a_rotated_gzip(logs, follow, encoding, named):
    decoder = Decoder(DECODER.fields.changed(encoding=encoding if named else ""))
    data = lines(0, 90).decode().replace("\n", "\r\n").replace('"u0"', '"\u010a\U0001f600"').encode(encoding)
    reader = follow(decoder=decoder)
    for start in range(0, 3000, 333):
        append(logs / "app.log", data[start : start + 333])
        reader.drain()
        if start % 2:
            reader.source = follow(positions=reader.stop(), decoder=decoder).source
    assert len(reader.numbers) > 15
    append(logs / "app.log.1.gz", gzip.compress(data))
    (logs / "app.log").write_bytes(lines(90, 95).decode().encode(encoding))
    assert (reader.rows(95), reader.rejects) == (upto(95), [])
    assert {name for events in reader.events for name in events.entities.values} > {"\u010a\U0001f600"}


def zipped(path, *members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, data in enumerate(members):
            archive.writestr(f"{number}.log", data)
    return path.read_bytes()


def test_a_log_that_is_rotated_into_a_zip_is_finished_there_once_that_is_whole(logs, follow, tmp_path):
    append(logs / "app.log", lines(0, 50))
    reader, packed = follow(), zipped(tmp_path / "whole", lines(0, 5000))
    reader.drain()
    (logs / "app.log").write_bytes(lines(5000, 5010))
    for part in (packed[:-30], packed[-30:]):
        append(logs / "app.log.1.zip", part)
        reader.drain()
    assert (reader.drain(), reader.rejects) == (upto(5010), [])


def test_a_file_that_cannot_be_followed_is_named_with_the_cause(logs, follow):
    packed = zipped(logs / "damaged", lines(0, 9000))
    (logs / "damaged").write_bytes(packed[:-3000] + b"\0" * 100 + packed[-2900:])
    (logs / "cut").write_bytes(packed[:-30])
    (logs / "table").write_bytes(b"PAR1\x15\x04")
    zipped(logs / "two", lines(0, 1), lines(1, 2))
    causes = {"damaged": "is damaged", "cut": "not a whole zip", "table": "Parquet", "two": "holds 2 files"}
    for name, cause in causes.items():
        with pytest.raises(PeerdriftError, match=f"{name}.*{cause}"):
            follow(name, follow=False).finish()
        shutil.rmtree(logs.parent / "state", ignore_errors=True)
