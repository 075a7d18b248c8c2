from peerdrift.config.settings import Settings
from peerdrift.detectors.ensemble import Ensemble
from peerdrift.flows.collect_step import CollectStep
from peerdrift.flows.context import Context
from peerdrift.flows.entity_step import EntityStep
from peerdrift.flows.job import Job, Live
from peerdrift.flows.messages import Emit, Judge, Start, Turn
from peerdrift.flows.resequencer import SequenceNumber
from peerdrift.state import shard_parts
from tests.pipeline import FIELDS


def test_a_state_that_has_shrunk_leaves_no_part_behind(monkeypatch, tmp_path):
    monkeypatch.setattr(shard_parts, "PART", 200_000)
    settings = Settings(fields=FIELDS)
    earlier = shard_parts.cut(Ensemble(settings).state() | {"forgotten": bytes(450_000)}, "shop", 0)
    context = Context(Job(settings, Live(), tmp_path, "", tmp_path), print, print)
    entities, collect, window = (
        EntityStep(context, None),
        CollectStep(context, None),
        settings.windows.around(0),
    )
    contents = (
        Start("shop", 0, 1, None, earlier),
        Judge(window, window.end),
        Emit(SequenceNumber(0), False, ["shop"]),
    )
    [(_, begun)] = (
        sent for turn in enumerate(contents) for sent in entities.handle(Turn(turn[0], "shop", turn[1]))
    )

    sent = {key: part for step, key, part in collect.handle(begun) if step == "state"}
    assert list(sent) == [shard_parts.key_of("shop", 0, number) for number in range(len(earlier))]
    kept, *dropped = sent.values()
    assert shard_parts.join([kept])["scopes"]
    assert dropped == [None, None]
