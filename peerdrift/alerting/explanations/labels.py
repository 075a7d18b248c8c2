"""The words for what became of an alert, and for how far its label reaches."""

from collections.abc import Sequence
from typing import Any

from peerdrift.alerting.explanations.blocks import Cell, Span, TableBlock
from peerdrift.alerting.labels import SEVERAL, is_widespread
from peerdrift.core.feedback import Label

Row = dict[str, Any]

LABELS_SHOWN = 5
LABEL_REACH = (
    "A false label covers the like alerts of its own entity. It covers those of others only if it is given "
    f"for everybody, or once {SEVERAL} entities have like labels. An alert labelled true always stays."
)


def label_words(label: Label) -> str:
    """What a label that was just given says, and whom it covers."""
    alert = label.alert
    if label.is_true is not False:
        return f"Labelled {alert.id} true." if label.is_true else f"Cleared the label of {alert.id}."
    whose = alert.entity or ("the entities that it names" if "entities" in alert.evidence else "")
    whose = "everybody" if label.everybody else whose
    return f"Labelled {alert.id} false{f', which covers the like alerts of {whose}' if whose else ''}."


def remarks(alert: Row, silenced_until: str) -> list[str]:
    """What became of an alert, or of one of the oddest records."""
    is_labelled, was_raised = alert["label"] is not None, alert["was_raised"]
    applying = {
        f"labelled {str(alert['label']).lower()}{' for everybody' * alert['everybody']}": is_labelled,
        "muted": alert.get("notify") == 0,
        f"silenced until {silenced_until}": silenced_until and was_raised,
        "kept only with its label": was_raised and alert.get("position", 0) is None,
        "flagged, with no alert of its own": not was_raised and alert["flagged"],
        "not odd enough for an alert": not was_raised and not alert["flagged"],
    }
    return [remark for remark, applies in applying.items() if applies]


def label_blocks(labels: Sequence[Row], entity: str | None) -> list[TableBlock]:
    """Those of the false `labels` that can reach the entity, with its own first."""
    covers_all = is_widespread([label["entities"] for label in labels])
    reaching = [(label, "its own") for label in labels if entity in label["entities"]]
    reaching += [
        (label, "everybody's" if label["everybody"] else f"everybody's, if {SEVERAL} entities have its like")
        for label in labels
        if entity not in label["entities"] and (label["everybody"] or covers_all)
    ]
    rows: list[list[Cell]] = [
        [Span(text=label["id"], link=("alerts", label["id"])), reach, label["summary"]]
        for label, reach in reaching[:LABELS_SHOWN]
    ]
    title = "False labels that may cover it" + f" ({len(rows)} of {len(reaching):,})" * (
        len(rows) < len(reaching)
    )
    return (
        [TableBlock(title, rows, ["Alert", "Whose alerts it covers", "Summary"], LABEL_REACH)] if rows else []
    )
