import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from peerdrift.config.fields import Fields
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts
from peerdrift.detectors.drift import dictionary
from peerdrift.detectors.drift import outcome as why
from peerdrift.detectors.drift.detector import DriftDetector
from peerdrift.state.codec import encode
from tests.detectors.drift.streams import Stream, column, judge, name, restored, scope_of, window

EVENTFUL = Stream(numbers=("bytes",), moves=dict.fromkeys(range(0, 200, 5), (3, 6, 1)) | {1: (5, 3, 1)})


def facts(verdict):
    arrays = verdict.scores.tobytes(), verdict.groups.tolist(), verdict.reasons.tolist()
    return arrays, verdict.group_list, [alert.to_json() for alert in verdict.alerts]


@pytest.mark.parametrize("rule", ["graded", "paper"])
def test_a_restart_after_any_window_changes_nothing(rule):
    expected, detector = EVENTFUL.verdicts(rule=rule), EVENTFUL.detector(rule=rule)
    assert any(verdict.alerts for verdict in expected)
    for index, verdict in enumerate(expected):
        detector = restored(detector, EVENTFUL, rule=rule)
        assert facts(judge(detector, EVENTFUL.events(index), index)) == facts(verdict)


def test_a_state_is_not_changed_by_later_windows():
    detector, states = EVENTFUL.detector(), []
    for index in range(EVENTFUL.windows):
        judge(detector, EVENTFUL.events(index), index)
        states.append((detector.state(), encode(detector.state())))
    assert all(encode(state) == stored for state, stored in states)


def test_another_process_gives_the_same_alerts_without_heavy_imports(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "123")
    script = (
        "import sys; from tests.detectors.drift.streams import Stream\n"
        f"for verdict in {EVENTFUL!r}.verdicts():\n"
        "    sys.stdout.buffer.writelines(alert.to_json() for alert in verdict.alerts)\n"
        "assert not {'pandas', 'scipy.sparse', 'sklearn'} & sys.modules.keys()"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert printed == b"".join(alert.to_json() for verdict in EVENTFUL.verdicts() for alert in verdict.alerts)


def test_memory_levels_off_under_one_off_entities_and_values(monkeypatch):
    monkeypatch.setattr(dictionary, "MOST_VALUES", 300)
    stream, sizes = Stream(entities=100, records=2), []
    detector = stream.detector()
    for index in range(70):
        events = stream.events(index)
        serials = 10**6 + index * 1000 + np.arange(len(events))
        # Two entities share each value, so it is not merely pooled as rare.
        once = {
            events.roles.entity: column("u", serials),
            events.roles.attributes[1]: column("once", serials // 2),
        }
        judge(detector, replace(events, columns=events.columns | once), index)
        sizes.append(len(encode(detector.state())))
    assert sizes[30] > 2 * sizes[5]
    assert sizes[-1] < 1.1 * sizes[30]
    assert len(detector.state()["dictionary"]["values"]) == 300


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"forget_after": 4}, why.ORDINARY), ({"forget_after": 3}, why.NEW), ({"max_entities": 199}, why.NEW)],
)
def test_an_absent_entity_is_forgotten_as_the_settings_say(settings, reason):
    verdict = Stream(windows=7, unevenness=0).verdicts(away={0: range(3, 6)}, **settings)[-1]
    assert (verdict.entities[0], verdict.reasons[0]) == (name(0), reason)


def cells(letters):
    return st.lists(st.sampled_from(letters), max_size=3, unique=True)


ROWS = st.tuples(cells("abcdefghij"), cells("uvwxyz"), st.floats(allow_infinity=False) | st.just(np.nan))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("rule", ["graded", "paper"])
@given(
    st.lists(st.lists(ROWS, min_size=1, max_size=30), min_size=3, max_size=5), st.booleans(), st.booleans()
)
def test_any_rows_get_a_whole_verdict(rule, windows, has_attribute, has_number):
    fields = Fields(time="t", entity="e", attributes=("a",) * has_attribute, numbers=("n",) * has_number)
    detector = DriftDetector(scope_of(fields, rule=rule, min_score=-3))
    for index, rows in enumerate(windows):
        entities, values, numbers = zip(*rows, strict=True)
        events = Events.unnamed(
            np.full(len(rows), window(index).start),
            np.arange(len(rows)),
            Texts.blank(len(rows)),
            Texts.from_cells(entities),
            (Texts.from_cells(values),) * has_attribute,
            np.array(numbers)[:, None][:, : int(has_number)],
        )
        verdict = judge(detector, events, index)
        assert verdict.entities.tolist() == sorted({entity for cell in entities for entity in cell})
        assert verdict.records.sum() == sum(map(len, entities))
        assert len(verdict.top_values) == len(verdict.former) == len(verdict.entities)
        assert not np.isinf(verdict.scores).any()
        assert not np.isnan(verdict.scores[np.isin(verdict.reasons, ["", why.ORDINARY])]).any()
        assert set(verdict.entities[verdict.reasons == ""]) == {a.entity for a in verdict.alerts} - {None}
        assert {group.id for group in verdict.group_list} == set(verdict.groups[verdict.groups >= 0])
