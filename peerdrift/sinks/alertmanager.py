"""Alerts for Prometheus Alertmanager."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

import orjson

from peerdrift.alerts import Alert
from peerdrift.config.sinks import AlertmanagerSink
from peerdrift.sinks.http import HttpReceiver
from peerdrift.sinks.receiver import Bookmark, link
from peerdrift.state.alert_log import Entry

ROUTE = "/api/v2/alerts"


class Alertmanager(HttpReceiver):
    batch_size = 64  # as Prometheus sends them

    def __init__(self, sink: AlertmanagerSink, dashboard_url: str) -> None:
        base = urlsplit(sink.url.get_secret_value())
        path = base.path.rstrip("/").removesuffix(ROUTE) + ROUTE
        super().__init__(base._replace(path=path).geturl(), sink.headers)
        self._sink, self._dashboard_url = sink, dashboard_url

    def send(self, entries: Sequence[Entry], bookmark: Bookmark) -> None:
        self.request(orjson.dumps([self._postable(alert) for _, alert in entries]))

    def check(self) -> str:
        self.request(b"[]")
        return f"{self.host} accepts alerts"

    def _postable(self, alert: Alert) -> dict[str, Any]:
        """Its span is in wall-clock time: an end taken from event time could resolve it on arrival."""
        now = datetime.now(UTC)
        labels = {
            "alertname": "Peerdrift" + alert.type.title().replace(".", "").replace("_", ""),
            **self._sink.labels,
            "type": alert.type,
            "alert_id": alert.id,  # alerts with equal labels would be merged
            "entity": alert.entity,
            "population": alert.population,
        }
        url = link(self._dashboard_url, alert)
        return {
            "labels": {name: value for name, value in labels.items() if value},
            "annotations": {
                "summary": alert.summary,
                "score": str(alert.score),
                "time": alert.time,
                "window_start": alert.window_start,
            },
            "startsAt": now,
            "endsAt": now + timedelta(hours=self._sink.active_hours),
            **({"generatorURL": url} if url else {}),
        }
