"""What a user would write instead: Bytewax, orjson, and River's scaler and HalfSpaceTrees.

python -m benchmarks.river_pipeline EVENTS ALERTS
"""

import sys
from pathlib import Path

import bytewax.operators as op
import orjson
from bytewax.connectors.files import FileSink, FileSource
from bytewax.dataflow import Dataflow
from bytewax.testing import run_main
from river import anomaly, preprocessing

NUMBERS = [f"n{column}" for column in range(8)]


def score(model, event):
    model = model or preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    numbers = {name: event[name] for name in NUMBERS}
    event["score"] = model.score_one(numbers)
    model.learn_one(numbers)
    return model, event


if __name__ == "__main__":
    events, alerts = map(Path, sys.argv[1:])
    alerts.touch()
    flow = Dataflow("river")
    decoded = op.map("decode", op.input("read", flow, FileSource(events)), orjson.loads)
    scored = op.stateful_map("score", op.key_on("key", decoded, lambda _: "all"), score)
    odd = op.filter_value("odd", scored, lambda event: event["score"] > 0.99)
    op.output(
        "write", op.map_value("encode", odd, lambda event: orjson.dumps(event).decode()), FileSink(alerts)
    )
    run_main(flow)
