"""The server, asked as a script or another site's page would ask it."""

import os
import re
import socket
import sys
from contextlib import closing
from http.client import HTTPConnection
from subprocess import PIPE, Popen

import httpx
import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from peerdrift.cli.dashboard import serve
from peerdrift.config.runtime import Address, WebSettings
from peerdrift.errors import UsageError
from peerdrift.web.access import Access
from peerdrift.web.callers import user_of
from peerdrift.web.server import Dashboard
from tests.servers import free_port, listening
from tests.web.sample import DRIFTS

TOKEN = "0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
LABEL = {"id": DRIFTS[0].id, "is_true": True}


@pytest.fixture
def client():
    with httpx.Client(trust_env=False) as opened:
        yield opened


@pytest.fixture
def url(folder):
    with Dashboard(folder, WebSettings(), metrics=lambda: b"up 1\n") as dashboard:
        yield dashboard.url


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8080"},
        {"Host": "["},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_origins_and_host_names_can_neither_read_nor_change(client, url, headers):
    assert client.get(f"{url}/api/alerts", headers=headers).is_client_error
    assert client.get(f"{url}/metrics", headers=headers).is_client_error
    assert client.post(f"{url}/api/label", json=LABEL, headers=headers).is_client_error
    assert client.get(f"{url}/api/labels").json() == []


def test_a_link_from_elsewhere_opens_the_page_but_no_frame_may_hold_it(client, url):
    page = client.get(url, headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_a_token_guards_all_but_the_probes(client, folder):
    is_ready = iter([False, True])
    with Dashboard(folder, WebSettings(token=TOKEN), metrics=lambda: b"up 1\n", ready=is_ready.__next__) as d:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            for path in ("/", "/api/alerts", "/metrics"):
                assert client.get(d.url + path, headers=headers).status_code == 401
            assert client.post(f"{d.url}/api/label", json=LABEL, headers=headers).status_code == 401
        assert client.get(f"{d.url}/api/alerts", headers=BEARER).json()["total"] == 61
        assert client.get(f"{d.url}/metrics", headers={**BEARER, "Host": "pipeline:8080"}).text == "up 1\n"
        assert [client.get(f"{d.url}/{p}").status_code for p in ("healthz", "readyz", "readyz")] == [
            200,
            503,
            200,
        ]


def status_for_another_user(url, path, monkeypatch, headers=()):
    """Only root can open a socket as somebody else. For any other user, the server changes its own."""
    connection = HTTPConnection(url.removeprefix("http://"))
    with monkeypatch.context() as patch, closing(connection):
        if os.geteuid():
            patch.setattr(os, "geteuid", lambda: -1)
        else:
            os.seteuid(65534)
            try:
                connection.sock = socket.socket()
            finally:
                os.seteuid(0)
            connection.sock.connect((connection.host, connection.port))
        connection.request("GET", path, headers=dict(headers))
        return connection.getresponse().status


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says whose a connection is")
def test_another_user_of_the_machine_gets_the_metrics_but_needs_a_token_for_the_history(
    url, folder, monkeypatch
):
    paths = "/api/alerts", "/metrics", "/healthz"
    assert [status_for_another_user(url, path, monkeypatch) for path in paths] == [403, 200, 200]
    with Dashboard(folder, WebSettings(token=TOKEN)) as shared:
        assert status_for_another_user(shared.url, "/api/alerts", monkeypatch, BEARER) == 200


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says whose a connection is")
def test_a_caller_that_has_hung_up_is_nobody():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as caller:
            ends = caller.getsockname(), server.getsockname()
            assert user_of(*ends) == os.geteuid()
        assert user_of(*ends) is None


def test_it_answers_under_its_public_name_behind_a_proxy(client, folder):
    port = free_port()
    with Dashboard(folder, WebSettings(listen=str(port), url="https://Drift.example/x/")) as dashboard:
        assert dashboard.url == "https://Drift.example/x"
        for host in ("drift.example", f"127.0.0.1:{port}"):
            headers = {"Host": host, "Origin": "https://drift.example"}
            assert client.post(f"http://127.0.0.1:{port}/api/label", json=LABEL, headers=headers).is_success


def test_off_loopback_it_also_answers_to_a_bare_address_but_to_no_strange_name():
    access = Access(WebSettings(listen="0.0.0.0:80", token=TOKEN), Address("0.0.0.0", 80))
    access.check_host(Request({"type": "http", "headers": [(b"host", b"192.0.2.1:80")]}))
    with pytest.raises(HTTPException):
        access.check_host(Request({"type": "http", "headers": [(b"host", b"other.example")]}))


def test_serve_needs_a_token_off_loopback_and_a_history(folder, monkeypatch):
    monkeypatch.delenv("PEERDRIFT_TOKEN", raising=False)
    with pytest.raises(UsageError, match="PEERDRIFT_TOKEN"):
        serve(folder, listen="0.0.0.0:0")
    with pytest.raises(UsageError, match="holds no history"):
        serve(folder / "nothing", listen="0")


def test_serve_prints_its_address_and_ends_quietly_on_a_signal(client, folder):
    command = [sys.executable, "-m", "peerdrift", "serve", folder, "--listen", "0"]
    with Popen(command, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            assert client.get(re.search(r"http://\S+", process.stdout.readline())[0] + "/healthz").is_success
        finally:
            process.terminate()
        assert (process.stderr.read(), process.wait()) == ("", 0)


def test_a_wrong_request_gets_its_reason(client, url):
    for query in ("alerts?limit=-1", "alerts?colour=red", "alert", f"group?id={'9' * 30}", "nothing"):
        assert client.get(f"{url}/api/{query}").is_client_error, query
    for body in (
        [],
        {"id": "nope", "is_true": True},
        {**LABEL, "is_true": "false"},
        {**LABEL, "id": "x" * 2**21},
    ):
        assert client.post(f"{url}/api/label", json=body).is_client_error
    as_form = client.post(f"{url}/api/label", content=b"{}", headers={"Content-Type": "text/plain"})
    assert as_form.status_code == 415
    assert "what to silence" in client.post(f"{url}/api/silence", json={"span": "1d"}).text
    for search in ("' or 1 --", "\0[", "x " * 5000):
        assert client.get(f"{url}/api/entities", params={"search": search + "?!"}).is_success
    assert client.get(f"{url}/api/labels").json() == []


def test_it_holds_its_port_only_while_it_serves(folder):
    port = free_port()
    web = WebSettings(listen=str(port))
    with Dashboard(folder, web), pytest.raises(UsageError, match=f"127.0.0.1:{port}: Address already in use"):
        Dashboard(folder, web).__enter__()
    assert not listening(port)
