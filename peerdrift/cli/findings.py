"""What a scan or a replay prints."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from peerdrift.alerting.explanations.blocks import KINDS, when
from peerdrift.alerting.explanations.run import warnings
from peerdrift.cli.drawing import alert_line
from peerdrift.cli.terminal import plain, say
from peerdrift.core.alerts import AlertType
from peerdrift.core.wording import counted, spell
from peerdrift.jobs.results import Summary
from peerdrift.sources.inference.draft import Reason
from peerdrift.state.queries import alerts, overview
from peerdrift.state.queries.reader import reading
from peerdrift.web.answers import Answers

ODDEST_SHOWN = 3
HIGHEST_SHOWN = 15  # stories, of all types together
OTHERS_SHOWN = 5  # notices about the pipeline, and gained or lost alerts of each type


def print_choices(reasons: list[Reason]) -> None:
    if reasons:
        say("Chosen from the input; give an option to override it:")
    for reason in reasons:
        say(plain(f"  {reason.option} {shlex.quote(reason.value)}: {reason.why}"))


def print_findings(figures: Summary, out: Path) -> None:
    lines = [
        *(line for words in warnings(figures, f"{out}/") for line in (f"Warning: {words}", "")),
        _counts(figures),
    ]
    if figures["entities"] and figures["only"] != "activity" and not figures["entity_windows_judged"]:
        lines.append(
            "No entity could be judged for drift: that takes several windows. Try a shorter --window."
        )
    if figures["only"] in (None, "records") and not figures["oddest_records"]:
        lines.append(
            "No record could be scored: that takes 256 records, from which to learn what is ordinary."
        )
    if figures["labels"]:
        labels = counted(figures["labels"], "label")
        lines.append(f"{labels} applied: a false one keeps its entity's like findings from alerting.")
    with reading(out) as db:
        answers = Answers(db)
        lines += _alerts(answers, figures["alerts_by_type"])
        if comparison := overview.comparison(db):
            lines += _comparison(answers, comparison)
            lines.append(f"All gained and lost alerts: {out / 'comparison.json'}")
    lines += [
        "",
        f"Report: {out / 'report.html'}",
        f"Ask why: peerdrift explain {shlex.quote(str(out))} ENTITY_OR_ID",
    ]
    print(*map(plain, lines), sep="\n")


def _alerts(answers: Answers, counts: dict[str, int]) -> Iterator[str]:
    found = alerts.alerts(answers.db, sort="risk", least_risk="0", fold="story", limit=HIGHEST_SHOWN)
    notices = alerts.alerts(answers.db, type="pipeline", limit=OTHERS_SHOWN)
    kinds = ", ".join(counted(counts[name], kind.noun) for name, kind in KINDS.items() if name in counts)
    for listed, title, part in (
        (found, f"By risk: {kinds}", "the highest"),
        (notices, f"About the pipeline: {counted(notices['total'], 'alert')}", "the latest"),
    ):
        if rows := listed["rows"]:
            yield from ("", title + f"; {part} {len(rows)}" * (len(rows) < listed["total"]))
            for alert in rows:
                yield alert_line(answers, alert)
                yield from (
                    alert_line(answers, other, continues_story=True) for other in alert.get("rest", ())
                )
    if AlertType.RECORD_OUTLIER not in counts and (oddest := alerts.oddest_records(answers.db)):
        yield from ("", "No record raised an alert. The oddest:")
        yield from (f"  row {record['row']}  {record['summary']}" for record in oddest[:ODDEST_SHOWN])


def _counts(figures: dict[str, Any]) -> str:
    rows = figures["rows"]
    outcomes = ", ".join(
        f"{rows[name]:,} {name}"
        for name in ("used", "late", "rejected", "duplicate", "skipped")
        if rows.get(name)
    )
    entities = f"{figures['entities']:,} entities; " if figures["entities"] else ""
    return (
        f"Read {counted(rows['read'], 'row')} ({outcomes}) in {counted(figures['windows'], 'window')} "
        f"of {figures['window']}; {entities}{counted(figures['alerts'], 'alert')}."
    )


def _comparison(answers: Answers, comparison: dict[str, Any]) -> list[str]:
    other, gained, lost = comparison["other"], comparison["gained"], comparison["lost"]
    lines = [
        "",
        f"With {other}: {gained['total']:,} alerts gained, {lost['total']:,} lost, "
        f"{comparison['kept']:,} kept.",
        f"  from {' to '.join(when(edge, answers.zone) for edge in comparison['range'])}",
        *(
            f"  {row['key']}: {spell(row['other'])} in place of {spell(row['this'])}"
            for row in comparison["settings"]
        ),
    ]
    for sign, side in (("+", gained), ("-", lost)):
        # The many alerts of one type must not hide the few of another.
        by_type = ([alert for alert in side["rows"] if alert["type"] == kind] for kind in KINDS)
        shown = [alert for rows in by_type for alert in rows[:OTHERS_SHOWN]]
        lines += (sign + alert_line(answers, alert)[1:] for alert in side["rows"] if alert in shown)
        if more := side["total"] - len(shown):
            lines.append(f"{sign} and {more:,} more")
    for name, counts in zip(("these settings", other), comparison["precision"].values(), strict=True):
        labelled = counts["true"] + counts["false"]
        share = (
            f"{counts['true'] / labelled:.0%} ({counts['true']} true of {labelled})"
            if labelled
            else "no labels"
        )
        lines.append(f"Precision on labelled alerts with {name}: {share}")
    return lines
