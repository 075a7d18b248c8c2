"""What the drift detector stored in format 2."""

from typing import Any

import numpy as np

from peerdrift.core.arrays import Ints, State
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts


def tree_to_events(piece: State) -> State:
    """The events that a stored piece of an index tree stands for, one for each record.

    The tree kept only a negative hash of a record's id. That becomes the id, so that a record which is in
    several pieces is one again. The records' places in the input were not kept.
    """
    keys = piece["keys"]
    ids = Texts.from_cells([[str(key)] if key < 0 else [] for key in keys.tolist()])
    entities, *attributes = (
        Texts.from_codes(np.bincount(records, minlength=len(keys)), names, codes)
        for names, records, codes in piece["layers"]
    )
    rows = np.full(len(keys), -1)
    return Events.unnamed(piece["times"], rows, ids, entities, tuple(attributes), piece["numbers"]).state()


def upgrade_drift(state: State) -> State:
    """It comes after the dataflow's step, which puts the detector's state among `scopes`."""
    match state:
        case {"scopes": [{"drift": {"roster": _} as own}]}:
            return state | {"scopes": [{"drift": _model(own)}]}
        case {"entities": {"scopes": _} as entities}:
            return state | {"entities": upgrade_drift(entities)}
    return state


def _model(own: State) -> State:
    """Groups and histories stay. Scores have another scale now, so the limit is learned anew.

    What labels had taught is dropped, since the alerting layer reads them from the history.
    """
    dropped = "lead", "lead_odds", "excused_from", "history"
    roster = own["roster"]
    order = np.argsort(roster["names"])
    table = {name: column[order] for name, column in roster.items() if name not in dropped}
    table["history"] = _history(order, *roster["history"][:3])
    rule = own["rule"] and {"limit": {}, "shifts": own["rule"]["watch"], "fit": None}
    return {key: own[key] for key in ("dictionary", "now", "next_group", "extents")} | {
        "rule": rule,
        "table": table,
    }


def _history(order: Ints, weights: Any, columns: Any, starts: Any) -> list[Any]:
    """The rows in this order, and each weight as a whole number of 256ths."""
    lengths = np.diff(starts)[order]
    entries = np.repeat(starts[order] + lengths - lengths.cumsum(), lengths) + np.arange(len(columns))
    steps = np.rint(weights[entries].astype(np.float32) * 256).clip(1, 2**16 - 1)
    return [np.append(0, lengths.cumsum()).astype(np.uint32), columns[entries], steps.astype(np.uint16)]
