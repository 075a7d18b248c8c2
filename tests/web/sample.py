"""A small history, written as the pipeline writes one, with names that try to be more than text."""

from contextlib import closing
from itertools import product

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.findings import WindowReport
from peerdrift.core.risk import risk_of
from peerdrift.core.texts import Texts
from peerdrift.core.verdicts import NO_GROUP, Group, Verdict
from peerdrift.core.windows import DAY, Window
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.feedback_log import FeedbackLog
from peerdrift.state.history import FlaggedRecord, History, OddRecord
from peerdrift.state.queries.overview import totals
from peerdrift.state.queries.reader import reading
from peerdrift.state.verdict_rows import portions

SCRIPT = "</script><script>document.title='run'</script><img src=x>"
ODD_NAMES = [SCRIPT, "=1+1", "a/b?c#d&e+f%20", "Zoë 'q' \"z\"", "\x1b[2Jwipe"]
PLAIN_NAMES = [f"user{n:02}" for n in range(60)]
NAMES = sorted(ODD_NAMES + PLAIN_NAMES)
GROUPS = [
    Group(1, "invoices, <b>", 60, {"app=invoices": 0.6, "app=<b>": 0.3}),
    Group(2, "deploy", 5, {"app=deploy": 0.9}),
]
FIRST_DAY = 20_089  # 2025-01-01
DRIFT_DAY = 2


def window(day):
    return Window((FIRST_DAY + day) * DAY, (FIRST_DAY + day + 1) * DAY)


def drift(name, score=9.0, day=DRIFT_DAY, field="user"):
    evidence = {
        "left": {"id": 1, "name": GROUPS[0].name},
        "joined": {"id": 2, "name": GROUPS[1].name},
        "values": [{"value": "app=deploy", "before": 0.0, "now": 0.75, "peers": 0.02, "joined": 0.9}],
        "a_new_kind": [{"of_evidence": SCRIPT}],
    }
    start, end = window(day)
    return Alert.create(
        AlertType.ENTITY_DRIFTED,
        time=end,
        entity=name,
        window_start=start,
        score=score,
        summary=f"{name} left group 1 for group 2.",
        evidence=evidence,
        risk=70 + score,
    ).about(field, is_first=field == "user")


def odd_record(name, size, day=1):
    return Alert.create(
        AlertType.RECORD_OUTLIER,
        time=window(day).start + 1_000_000,
        entity=name,
        window_start=window(day).start,
        score=size,
        summary=f"{name} has bytes {size}.",
        evidence={"record": {"user": name, "app": "@SUM(A1)", "bytes": size}},
        identity=size,
        risk=risk_of(size / 100),
    ).about("user")


def unusual(name, day=3, risk=66.0, field="user"):
    """Raised ten hours into its window."""
    signal = {"signal": "burst", "field": "app", "value": "login", "observed": 312, "usual": 1, "peers": 3}
    event = {"position": "auth.log:17", "time": "2025-01-04T09:59:00Z", "user": "user01", "host": "user02"}
    return Alert.create(
        AlertType.ENTITY_UNUSUAL,
        time=window(day).start + 36_000_000_000,
        entity=name,
        window_start=window(day).start,
        score=2,
        summary=f"{name} had 4,983 failed logins.",
        evidence={"signals": [signal], "events": [event]},
        risk=risk,
    ).about(field, is_first=field == "user")


def flood(names):
    evidence = {"entities": names, "count": len(names), "since": "2025-01-04T09:00:00Z", "worst": names[0]}
    return unusual(names[0]).about_many("Several show the same oddity.", evidence)


def add_alerts(folder, *alerts):
    with closing(AlertLog(folder / "history.db")) as log:
        log.append(alerts)


DRIFTS = [drift(name, 9.0 + n) for n, name in enumerate(ODD_NAMES)]
ODD_RECORDS = [odd_record(name, 100 + n) for n, name in enumerate(PLAIN_NAMES[:55])]
MUTED = odd_record("user58", 20, day=3)
NEAR_MISS = odd_record("user59", 3)  # among the oddest records, and no alert


def add_verdict(history, population, verdict, field="user"):
    risks = np.nan_to_num(verdict.scores).clip(0, 9) * 8
    history.add_portions(portions(population, WindowReport(field, [], verdict, risks)))


def verdict(day):
    """The odd names move from group 1 to group 2 on the day of the drift. user56 comes close a day before."""
    names = np.array(NAMES, object)
    is_odd = np.isin(names, ODD_NAMES)
    scores = np.where(is_odd & (day == DRIFT_DAY), 9.0, -1.0)
    scores[NAMES.index("user56")] = {1: 4.5, DRIFT_DAY: 2.5}.get(day, 0)
    reasons = np.select([scores == 9, scores > 0], ["", "too little evidence"], "like its peers")
    groups = np.where(is_odd & (day >= DRIFT_DAY), 2, 1)
    return Verdict(
        window=window(day),
        entities=names,
        records=np.full(len(names), 4),
        scores=scores if day else np.full(len(names), np.nan),
        former=np.where(is_odd & (day > DRIFT_DAY), 2, 1) if day else np.full(len(names), NO_GROUP),
        groups=groups,
        reasons=reasons if day else np.full(len(names), "new entity"),
        top_values=Texts.from_cells([["app=deploy" if group == 2 else "app=invoices"] for group in groups]),
        group_list=GROUPS if day >= DRIFT_DAY else GROUPS[:1],
    )


def write_history(folder, days=4, populations=("",), mode="run", entity_fields=("user",), zone="UTC"):
    """Only the last population, and the first field, have alerts. All have the same names."""
    tenant = "tenant" if len(populations) > 1 else ""
    fields = Fields(
        time="ts", entity="user", attributes=("app",), numbers=("bytes",), partition_by=tenant, timezone=zone
    )
    rows = {"read": 1100, "used": 1040, "late": 10, "rejected": 50, "duplicate": 0}
    path, last = folder / "history.db", populations[-1]
    with closing(History(path)) as history, closing(AlertLog(path)) as log:
        history.set_facts(mode=mode, source=SCRIPT, window="1d", only=None, rows=rows, sinks={"slack": 3})
        history.set_facts(fields=fields.model_dump(mode="json"), clock="2025-01-05T00:00:00Z")
        history.set_facts(entity_fields=entity_fields)
        for day in range(days):
            history.count_records({window(day): 260}, [window(day)])
            for population, field in product(populations, entity_fields):
                add_verdict(history, population, verdict(day), field)
        log.append(alert.within(last) for alert in ODD_RECORDS + DRIFTS)
        log.append([MUTED.within(last)], notify=False)
        history.add_records(
            [
                FlaggedRecord(a.entity, last, "user", 0, a.time, a.score, a.evidence["record"])
                for a in ODD_RECORDS
            ],
            [OddRecord(0, 7, 3.0, False, NEAR_MISS.within(last))],
        )
    return folder


def totals_of(folder):
    with reading(folder) as db:
        return totals(db)


def given(folder):
    with closing(FeedbackLog(folder / "history.db")) as log:
        return [entry.feedback for entry in log.after(0)]
