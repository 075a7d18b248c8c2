"""One small set of events, and the means to save it in other ways and read it back."""

import csv
import io
import json
import random
from datetime import datetime, timedelta
from tempfile import mkdtemp
from types import SimpleNamespace

import numpy as np

from peerdrift.core.events import Events
from peerdrift.jobs.scan import settled_by
from peerdrift.sources.inference.choices import choose
from peerdrift.sources.inputs import Inputs
from peerdrift.sources.spool import spool


def make_rows(count=120, seed=1):
    draw = random.Random(seed)
    start = datetime.fromisoformat("2024-03-01T00:00:00Z")
    return [
        {
            "ts": (start + timedelta(hours=5 * index, seconds=draw.randrange(3600))).isoformat(),
            "user": f"{draw.randrange(12):03}",
            "city": draw.choice(["Zürich", "São Paulo", "Washington, D.C."]),
            "tags": draw.sample(["red", "green", "blue", "grey"], draw.randrange(1, 4)),
            "bytes": draw.randrange(90_000),
            "latency_ms": round(draw.uniform(-3000, 3000), 2),
        }
        for index in range(count)
    ]


ROWS = make_rows()


def as_json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_csv(rows, separator=",", **spellings):
    """Each keyword names a column, and gives the function that writes its cells."""
    spellings = {"tags": json.dumps, **spellings}
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows([spellings.get(name, str)(value) for name, value in row.items()] for row in rows)
    return text.getvalue()


def save(folder, content, name="events"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def listed(events):
    """Events as plain values that can be compared, with None for NaN."""
    numbers = np.where(np.isnan(events.numbers), None, events.numbers).tolist()
    texts = [column.cells() for column in (events.record_id, events.entities, *events.attributes)]
    return list(zip(events.time.tolist(), events.row.tolist(), *texts, numbers, strict=True))


def drain(source, limit=4096):
    [partition] = source.partitions()
    return list(iter(lambda: source.read(partition, limit), None))


def read(folder, given, window="1d", **options):
    """Everything that a scan learns of its input. `given` is what `Inputs` takes, or a file's content."""
    scratch = folder / mkdtemp(dir=folder)
    inputs = Inputs([save(folder, given)] if isinstance(given, str | bytes) else given, scratch)
    choices = choose(inputs, options)
    spooled = spool(inputs, choices.watching(choices.constants).fields, scratch, sort=False)
    choices, spooled = settled_by(spooled, choices, window)
    chunks = drain(spooled.open())
    events = Events.concat([chunk.events for chunk in chunks])
    return SimpleNamespace(
        fields=choices.fields,
        window=choices.window,
        reasons={reason.option: reason for reason in choices.reasons},
        rows=spooled.rows,
        events=events,
        listed=listed(events),
        rejects=[reject for chunk in chunks for reject in chunk.rejects],
        bad_cells=[cell for chunk in chunks for cell in chunk.bad_cells],
    )


def expected(rows):
    """What `listed` must give for rows like `ROWS`, worked out without the decoder."""
    return [
        (
            int(datetime.fromisoformat(row["ts"]).timestamp()) * 10**6,
            *(index, [], [row["user"]], [row["city"]], row["tags"], [row["bytes"], row["latency_ms"]]),
        )
        for index, row in enumerate(rows)
    ]
