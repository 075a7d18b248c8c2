"""Both operators in a Bytewax dataflow: `python -m bytewax.run flow`."""

import bytewax.operators as op
from bytewax.connectors.stdio import StdOutSink
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSource

from peerdrift import story
from peerdrift.flows import detect_drift, score_records

fields = {
    "time": "ts",
    "entity": "user",
    "attributes": ["action", "resources"],
    "numbers": ["bytes", "millis"],
}

flow = Dataflow("access")
events = op.input("events", flow, TestingSource(story.events(), batch_size=1000))
keyed = op.key_on("population", events, lambda event: "everybody")
records = score_records("records", keyed, fields, window="1d")
drift = detect_drift("drift", keyed, fields, window="1d")

alerts = op.map_value(
    "summaries", op.merge("alerts", records.alerts, drift.alerts), lambda alert: alert.summary
)
op.output("print", op.key_rm("bare", op.merge("all", alerts, records.rejects)), StdOutSink())
