import json
from collections import Counter
from datetime import timedelta
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import bytewax.operators as op
import pytest
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import TestingSink, TestingSource, run_main

import peerdrift
from peerdrift.config.settings import Settings
from peerdrift.errors import UsageError
from peerdrift.flows import detect, detect_drift, score_records
from peerdrift.flows.operator_logic import DetectLogic
from tests.flows import released_operators
from tests.pipeline import DRIFTER, FIELDS, append, configure, facts, read, stream, unplaced
from tests.pipeline import peerdrift as command
from tests.state.test_formats import FORMATS, unpack

EVENTS = stream()


def flow_over(items, batch_size, fields=FIELDS):
    flow, found = Dataflow("own"), {}
    keyed = op.key_on("key", op.input("in", flow, TestingSource(items, batch_size)), lambda event: "all")
    for name, operator in (("records", score_records), ("drift", detect_drift)):
        detected = operator(name, keyed, fields, window="1h")
        for kind in ("alerts", "scores", "rejects"):
            sink = TestingSink(found.setdefault((name, kind), []))
            op.output(f"{name}_{kind}", op.key_rm(f"bare_{name}_{kind}", getattr(detected, kind)), sink)
    return flow, found


def test_both_operators_find_what_is_planted_and_hand_back_what_they_cannot_use():
    flow, found = flow_over([*EVENTS, {"user": "no time"}, EVENTS[0]], 500)
    run_main(flow)
    assert [alert.entity for alert in found["drift", "alerts"]] == [DRIFTER]
    assert len(found["drift", "scores"]) == 8 * 60
    assert sorted(score.row for score in found["records", "scores"]) == [*range(len(EVENTS)), 4801]
    assert {alert.time for alert in found["records", "alerts"]} >= {event["ts"] for event in EVENTS[699::700]}
    assert [reject.position for reject in found["records", "rejects"]] == ["record 4800"]
    assert [reject.position for reject in found["drift", "rejects"]] == ["record 4800", "record 4801"]


def test_a_field_that_no_record_has_is_logged(caplog):
    run_main(flow_over([{**event, "millis": None} for event in EVENTS[:1000]], 500)[0])
    assert "has had the field 'millis'" in caplog.text


def test_the_operator_for_all_detectors_tells_of_a_field_that_stops_coming():
    logic = DetectLogic(Settings(fields=FIELDS), None, True, None)
    found, _ = logic.on_batch([*EVENTS[:600], *(event | {"millis": None} for event in EVENTS[600:1500])])
    assert "pipeline.field_missing" in [getattr(item, "type", None) for item in found]


def test_a_snapshot_is_not_resumed_with_other_fields():
    saved = DetectLogic(Settings(fields=FIELDS), None, False, None).snapshot()
    assert DetectLogic(Settings(fields=FIELDS, sensitivity=2), None, False, saved)
    with pytest.raises(UsageError, match=r'numbers was \["bytes", "millis"\] and is now'):
        DetectLogic(Settings(fields=FIELDS | {"numbers": ["millis", "bytes"]}), None, False, saved)


def test_the_operators_resume_from_bytewaxs_snapshots(tmp_path):
    whole, expected = flow_over(EVENTS, 4096)
    run_main(whole)
    init_db_dir(tmp_path, 1)
    flow, found = flow_over([*EVENTS[:3333], TestingSource.ABORT(), *EVENTS[3333:]], 1111)
    for _ in range(2):
        run_main(flow, epoch_interval=timedelta(0), recovery_config=RecoveryConfig(tmp_path))
    assert found == expected


def test_the_operator_for_all_detectors_gives_a_scans_alerts():
    fields = FIELDS | {"entity": ["user", "tool"], "attributes": ["user", "tool"]}
    flow, alerts = Dataflow("own"), []
    keyed = op.key_on("key", op.input("in", flow, TestingSource(EVENTS, 777)), lambda event: "all")
    op.output("out", op.key_rm("bare", detect("all", keyed, fields).alerts), TestingSink(alerts))
    run_main(flow)
    with TemporaryDirectory() as out:
        peerdrift.scan(EVENTS, **fields, record_id="", window="1h", out=out)
        scanned = unplaced(read(Path(out, "alerts.jsonl")))
    found = unplaced([json.loads(alert.to_json()) for alert in alerts])
    assert sorted(found, key=itemgetter("id")) == sorted(scanned, key=itemgetter("id"))
    assert {"record.outlier", "entity.drifted"} <= {alert.type for alert in alerts}


@pytest.mark.parametrize("archive", sorted(FORMATS.glob("operators-*")), ids=lambda path: path.name)
def test_the_snapshots_of_released_operators_resume(archive, tmp_path):
    unpack(archive, tmp_path)
    found, events = released_operators.run(tmp_path), released_operators.EVENTS
    assert found["records", "rejects"] == found["drift", "rejects"] == []
    for key, stored in released_operators.STORED.items():
        of_key = {stream: [item for own, item in items if own == key] for stream, items in found.items()}
        assert [alert.entity for alert in of_key["drift", "alerts"]] == [DRIFTER]
        assert len(of_key["drift", "scores"]) == 30 * (8 - stored // 300)
        rows = [score.row for score in of_key["records", "scores"]]
        assert len(rows) == len(set(rows))
        assert set(rows) >= set(range(stored, len(events)))
        assert {alert.time for alert in of_key["records", "alerts"]} >= {e["ts"] for e in events[1599::400]}


def test_a_stream_that_is_not_closed_at_its_end_goes_on_as_if_it_had_never_stopped():
    settings = Settings(fields=FIELDS, window={"size": "1h"})
    events = [*EVENTS[:3000], EVENTS[2700], EVENTS[5], *EVENTS[3000:]]  # two stragglers before a stop

    def results(*stops):
        found, saved = [], None
        for start, end in pairwise([0, *stops, len(events)]):
            logic = DetectLogic(settings, None, end == len(events), saved)
            found += logic.on_batch(events[start:end])[0] + logic.on_eof()[0]
            saved = logic.snapshot()
        return Counter(map(repr, found))

    assert results(50, 3002, 3015) == results()


def test_where_and_derive_give_the_same_alerts_in_an_operator_a_scan_and_a_run(tmp_path):
    fields = FIELDS | {"numbers": ["kb", "millis"], "where": "millis < 110"}
    derive = {"kb": "bytes / 1000"}
    flow, found = flow_over(EVENTS, 700, fields | {"derive": derive})
    run_main(flow)
    config = configure(tmp_path, fields=fields, **{"fields.derive": derive})
    append(tmp_path / "logs/a.jsonl", EVENTS)
    command("run", config)
    scanned = peerdrift.scan(config=config)
    skipped = sum(event["millis"] >= 110 for event in EVENTS)
    assert facts(tmp_path / "state")["rows"]["skipped"] == scanned.summary["rows"]["skipped"] == skipped > 0
    assert len(found["records", "scores"]) == len(EVENTS) - skipped
    odd = {alert.id for alert in found["records", "alerts"]}
    live = {alert["id"] for alert in read(tmp_path / "alerts.jsonl")}
    assert odd and odd < live == set(scanned.alerts["id"])
    with pytest.raises(UsageError, match="where, at character 1"):
        flow_over(EVENTS, 700, FIELDS | {"where": "random() < 1"})
