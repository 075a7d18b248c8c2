import base64
import hmac
import logging
import time
from contextlib import closing
from email.utils import formatdate

import pytest

from peerdrift.config.sinks import WebhookSink
from peerdrift.errors import PeerdriftError
from peerdrift.sinks import check as checking
from peerdrift.sinks.check import check
from peerdrift.sinks.receiver import Undelivered
from peerdrift.sinks.webhook import Webhook
from tests.servers import free_port
from tests.sinks.helpers import alerts

SECRET = "whsec_" + "c2VjcmV0"  # base64 of "secret"


def test_a_request_is_signed_over_its_id_the_wall_clock_and_its_body(pipeline, web):
    began = int(time.time())
    pipeline.run(
        WebhookSink(url=web.url, secret=SECRET, headers={"Authorization": "Bearer t"}), new=alerts(1)
    )
    [(_, _, headers, body, _)] = web.requests
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert (
        headers["webhook-signature"]
        == "v1," + base64.b64encode(hmac.digest(b"secret", signed, "sha256")).decode()
    )
    assert int(headers["webhook-timestamp"]) >= began
    assert (headers["authorization"], headers["content-type"]) == ("Bearer t", "application/json")


def test_a_redirect_is_no_delivery_and_a_retry_keeps_the_id(pipeline, web):
    web.script = [(302, {"Location": "/login"}, b""), (400, {}, b"")]
    pipeline.run(WebhookSink(url=f"{web.url}/hook"), new=alerts(1))
    assert [(r.path, r.headers["webhook-id"]) for r in web.requests] == [("/hook", alerts(1)[0].id)] * 3


def test_no_secret_reaches_a_log_or_the_state(pipeline, web, caplog):
    caplog.set_level(logging.DEBUG)
    web.script = [(404, {}, b"Cannot POST /hunter2")]
    pipeline.run(WebhookSink(url=web.url.replace("//", "//me:hunter2@") + "/hunter2"), new=alerts(1))
    assert f"{web.url} answered 404 Not Found" in caplog.text
    assert "hunter2" not in caplog.text
    assert b"hunter2" not in pipeline.history.read_bytes()


def test_check_posts_nothing_and_names_the_cause(web):
    web.status = 405
    assert "405" in check(WebhookSink(url=web.url))
    assert [request.method for request in web.requests] == ["HEAD"]
    with pytest.raises(PeerdriftError, match="refused"):
        check(WebhookSink(url=f"http://127.0.0.1:{free_port()}"))


def test_check_gives_up_on_a_receiver_that_never_answers(web, monkeypatch):
    monkeypatch.setattr(checking, "PATIENCE_SECONDS", 0.1)
    web.answering.clear()
    with pytest.raises(PeerdriftError, match="no answer"):
        check(WebhookSink(url=web.url))


@pytest.mark.parametrize(
    ("status", "header", "seconds"),
    [(503, formatdate(2**32, usegmt=True), 3600), (429, "7", 7), (503, "soon", 0), (410, "", 3600)],
)
def test_a_receiver_that_asks_for_quiet_or_is_gone_gets_up_to_an_hour(web, status, header, seconds):
    web.script = [(status, {"Retry-After": header}, b"")]
    with closing(Webhook(WebhookSink(url=web.url))) as webhook, pytest.raises(Undelivered) as failure:
        webhook.request(b"")
    assert failure.value.retry_after == seconds


def test_a_receiver_has_as_long_to_answer_as_standard_webhooks_promises(web):
    with closing(Webhook(WebhookSink(url=web.url))) as webhook:
        assert webhook.request(b"").request.extensions["timeout"]["read"] >= 15


def test_check_names_a_proxy_that_cannot_be_used(web, monkeypatch):
    monkeypatch.setenv("https_proxy", web.url.replace("http", "ftp"))
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(PeerdriftError, match="proxy"):
        check(WebhookSink(url=web.url))
