"""The migrations of history.db. A new file takes the same steps as an old one, so the two end up alike.

A migration is SQL text, or a function that is given the connection. All that are due run in one transaction,
so a function must not end it with `commit`, `executescript` or `with connection`.
"""

from collections.abc import Callable
from sqlite3 import Connection

from peerdrift.state.migrations import history_blocks, history_risk, ordering
from peerdrift.state.migrations.history_tables import TABLES

Steps = dict[int, list[str | Callable[[Connection], None]]]  # by the format that they lead to

# For each sink that pages once for a story, the position of the alert with which it did.
PAGED_STORIES = """
create table paged (sink text, story text, alert integer, primary key (sink, story));
create index paged_by_alert on paged (alert);
create trigger forget_paged after delete on alerts begin delete from paged where alert = old.position; end;
"""

STEPS: Steps = {
    2: [
        TABLES,  # format 1 made each table on its first use, so some may be missing
        history_risk.add_fields,
        history_risk.COLUMNS,
        history_risk.add_risks,
        history_blocks.BLOCK_TABLES,
        history_blocks.fill_blocks,
        PAGED_STORIES,
        ordering.JOURNAL_TABLES,
    ],
}
