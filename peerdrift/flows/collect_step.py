"""The collect step waits for a shard's judgement, on the same worker as the shard.

A worker that waits sends nothing. So it waits only once every shard has begun, and needs no more messages.
"""

from collections.abc import Iterator

from peerdrift.flows.context import Context
from peerdrift.flows.messages import Begun, Judged
from peerdrift.flows.outbox import Routed
from peerdrift.flows.resequencer import Resequencer


class CollectStep:
    def __init__(self, context: Context, saved: None) -> None:
        self._judgements = context.judgements
        self._order: Resequencer[Begun] = Resequencer()

    def handle(self, message: Begun) -> Iterator[Routed]:
        for (_, key, emit), *_ in self._order.add(message.number, message):
            population, reports, learned = self._judgements[key].popleft().result()
            yield Routed("alerts", "", Judged(emit.sequence, population, reports, emit.is_muted))
            yield from (Routed("state", *part) for part in learned.items())

    def save(self) -> None: ...
