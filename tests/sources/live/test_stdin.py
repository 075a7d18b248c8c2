from pathlib import Path
from zlib import crc32

import pytest

from peerdrift.config.source import FileSource, StdinSource
from peerdrift.errors import UsageError
from peerdrift.sources.live import open_source, stdin, stdin_spool
from tests.sources.live.reading import DECODER, START, Reader, lines


def test_it_ends_when_the_pipe_closes_and_not_before(pipe):
    reader, writer = pipe()
    writer.write(lines(0, 3).rstrip())
    assert reader.drain() == [0, 1]
    assert not reader.source.ended("stdin-1")
    writer.close()
    assert not reader.source.caught_up("stdin-1")
    assert reader.finish() == [0, 1, 2]


def test_rows_read_after_the_snapshot_come_again_and_half_a_line_spoils_no_other(pipe):
    first, writer = pipe()
    writer.write(lines(0, 5))
    first.drain()
    snapshot = first.positions()
    writer.write(lines(5, 9)[:-9])
    first.drain()
    second, writer = pipe(snapshot)
    writer.write(lines(9, 12))
    writer.close()
    second.finish()
    assert second.by_partition == {"stdin-1": [5, 6, 7], "stdin-2": [9, 10, 11]}
    assert [reject.position for reject in second.rejects] == ["stdin-1:9"]


def test_the_spool_is_trimmed_when_acknowledged_and_csv_keeps_its_header(pipe, tmp_path, monkeypatch):
    monkeypatch.setattr(stdin_spool, "SEGMENT_BYTES", 1000)

    def spooled():
        return sum(path.stat().st_size for path in tmp_path.glob("stdin/*/*"))

    first, writer = pipe(format="csv")
    start = first.positions()
    writer.write(b"ts;user;n\n")
    for number in range(1000):
        writer.write(f"{START};ann;{number}\n".encode())
        first.turn()
        if number == 989:
            snapshot = first.positions()
    assert spooled() > 18_000
    assert pipe(start, replaying=True, format="csv")[0].finish() == list(range(1000))
    first.source.acknowledge(snapshot)
    assert spooled() < 2000
    with pytest.raises(UsageError, match=r"Bytes 0 to [\d,]+ of stdin-1 are gone"):
        pipe(start, replaying=True, format="csv")
    second, _ = pipe(snapshot, format="csv")
    assert second.drain() == list(range(990, 1000))
    second.source.acknowledge(end := second.positions())
    assert spooled() == 0
    assert pipe(end, format="csv")[0].drain() == []


def test_a_long_input_is_taken_in_only_as_fast_as_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(stdin, "READ_AHEAD", 4096)
    (tmp_path / "input").write_bytes(lines(0, 5000))
    with (tmp_path / "input").open("rb") as file:
        monkeypatch.setattr(stdin, "STDIN", file.fileno())
        reader = Reader(open_source(StdinSource(), DECODER, None, tmp_path))
        while reader.turn():
            assert reader.source.lag() < 3 * 4096
        assert reader.finish() == list(range(5000))


def test_positions_of_another_type_of_source_are_refused(pipe, tmp_path):
    with pytest.raises(UsageError, match="is from a 'stdin' source"):
        open_source(FileSource(path=Path("a")), DECODER, pipe()[0].positions(), tmp_path)


def test_csv_resumes_from_the_position_that_the_first_release_stored(pipe, tmp_path):
    read = f"ts;User;n\n{START};ann;0\n".encode()
    stdin_spool.StdinSpool(tmp_path / "stdin/1").append(read + f"ts;User;n\n{START};ann;1\n".encode())
    place = {
        "run": 1,
        "cursor": [len(read), 2, 1, crc32(read), 0],
        "header": ["ts", "User", "n"],
        "separator": ";",
    }
    reader, _ = pipe({"type": "stdin", "inputs": {"stdin-1": place}}, format="csv")
    assert (reader.drain(), reader.rejects) == ([1], [])


def test_utf_16_may_come_in_pieces_that_end_within_a_character(pipe):
    reader, writer = pipe()
    data = lines(0, 20).decode().encode("utf-16")
    for start in range(0, len(data), 77):
        writer.write(data[start : start + 77])
        reader.drain()
    assert (reader.numbers, reader.rejects) == (list(range(20)), [])
