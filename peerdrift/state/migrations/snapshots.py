"""The migrations of snapshots and generations.

A stored state does not say whose it is, so each migration knows its own by the keys and returns any other as
it is. Version 1 lacks only optional keys of version 2, and needs no step.
"""

from collections.abc import Callable

from peerdrift.core.arrays import State
from peerdrift.state.migrations import dataflow, drift, ordering, records

STEPS: dict[int, list[Callable[[State], State]]] = {
    2: [],
    3: [ordering.upgrade_sequencer, dataflow.upgrade_steps, drift.upgrade_drift, records.upgrade_records],
}


def upgrade(state: State, version: int) -> State:
    for target, migrations in STEPS.items():
        for migrate in migrations if target > version else ():
            state = migrate(state)
    return state
