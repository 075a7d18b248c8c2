"""The two CSV files, against what the standard library would write."""

import csv
import io
from dataclasses import replace

import numpy as np

from peerdrift.config.settings import Settings
from peerdrift.core.spreadsheet import as_text
from peerdrift.flows.job import Job, Scan
from peerdrift.jobs.score_tables import write_score_tables
from peerdrift.state.history import History
from peerdrift.state.score_file import pack_scores
from tests.pipeline import FIELDS
from tests.web.sample import NAMES, add_verdict, verdict

AWKWARD = ["a,b", 'say "x"', "two\nlines", "cr\r", " =1", "-4", "-x", "\tz", "@a,b", "null", "1.0,"]


def job_in(folder, **fields):
    settings = Settings.model_validate({"fields": {**FIELDS, **fields}})
    return Job(settings, Scan(None, is_sorted=True), folder, "", folder, scores=folder / "scores")


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def test_names_stay_text_and_risks_keep_every_digit(tmp_path):
    job, names = job_in(tmp_path, partition_by="tenant"), sorted(AWKWARD + NAMES[: -len(AWKWARD)])
    scores = np.random.default_rng(0).uniform(0.1, 9, len(names))
    with History(job.history) as history:
        add_verdict(history, "=a,b", replace(verdict(1), entities=np.array(names, object), scores=scores))
        add_verdict(history, "", replace(verdict(2), scores=scores * np.nan, groups=np.full(len(names), -1)))
    write_score_tables(job)
    rows = [["entity", "window_start", "score", "group", "population", "field", "risk"]]
    for name, score in zip(names, scores.tolist(), strict=True):
        rows.append([as_text(name), "2025-01-02T00:00:00Z", f"{score:.7g}", 1, "'=a,b", "user", 8 * score])
    rows += [[as_text(name), "2025-01-03T00:00:00Z", "", "", "", "user", 0] for name in NAMES]
    assert (tmp_path / "entity_scores.csv").read_bytes() == as_csv(rows)


def test_records_come_in_the_order_of_the_input_with_seven_digits(tmp_path):
    job, random = job_in(tmp_path), np.random.default_rng(0)
    scores, flags = 10 ** random.uniform(-4, 7, 20_000), random.random(20_000) < 0.1
    scores[:3], order = (0, np.nan, -2), random.permutation(len(scores))
    job.scores.write_bytes(pack_scores(order, scores[order], flags[order]))
    write_score_tables(job)
    rows = [[row, f"{score:.7g}".replace("nan", ""), int(flags[row])] for row, score in enumerate(scores)]
    assert (tmp_path / "record_scores.csv").read_bytes() == as_csv([["row", "score", "flagged"], *rows])
