import logging
import socketserver
import ssl
import struct
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest

from peerdrift.config.source import KafkaSource
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.live import check
from peerdrift.sources.live.kafka import watcher
from tests.servers import free_port, require
from tests.sources.live.reading import DECODER

PASSWORD = "correct horse"
METADATA, SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 3, 17, 18, 36
SASL_AUTHENTICATION_FAILED = 58


def text(value):
    return struct.pack(">h", len(value)) + value


class Doorman(socketserver.BaseRequestHandler):
    """As much of a broker as it takes to refuse a login. The built-in cluster knows neither SASL nor TLS."""

    def handle(self):
        with suppress(OSError), self.server.tls.wrap_socket(self.request, server_side=True) as connection:
            stream = connection.makefile("rb")
            while size := stream.read(4):
                request = stream.read(int.from_bytes(size))
                answer = request[4:8] + self.answer(int.from_bytes(request[:2]), request)
                connection.sendall(len(answer).to_bytes(4) + answer)

    def answer(self, kind, request):
        if kind == API_VERSIONS:
            known = [(METADATA, 4), (SASL_HANDSHAKE, 1), (API_VERSIONS, 3), (SASL_AUTHENTICATE, 0)]
            listed = b"".join(struct.pack(">hhhx", api, 0, newest) for api, newest in known)
            return struct.pack(">hb", 0, len(known) + 1) + listed + bytes(5)
        if kind == SASL_HANDSHAKE:
            return struct.pack(">hi", 0, 1) + text(b"PLAIN")
        complaint = b"Invalid username or password: " + request.rpartition(b"\0")[2]
        return struct.pack(">h", SASL_AUTHENTICATION_FAILED) + text(complaint) + bytes(4)


@contextmanager
def doorman(folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = "req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    openssl = require("openssl", "openssl")
    subprocess.run([openssl, *command.split(), "-keyout", key, "-out", certificate], check=True)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Doorman) as server:
        server.daemon_threads = True
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(certificate, key)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", str(certificate)
        finally:
            server.shutdown()


def failure(brokers, **options):
    with pytest.raises(PeerdriftError) as caught:
        check(KafkaSource(brokers=brokers, topics="logins", options=options), DECODER)
    return str(caught.value)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(watcher, "START_SECONDS", 2)
    monkeypatch.setattr(watcher, "ANSWER_SECONDS", 0.3)


def test_a_wrong_password_and_an_unknown_certificate_are_named_and_no_secret_is(tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    login = {
        "security": {"protocol": "SASL_SSL"},
        "sasl": {"mechanism": "PLAIN", "username": "ann", "password": PASSWORD},
        "debug": "all",
    }
    with doorman(tmp_path) as (address, certificate):
        untrusted = failure(address, **login)
        refused = failure(address, **login, ssl={"ca.location": certificate})
    assert "certificate verify failed" in untrusted
    assert "refused the login" in refused
    assert "Invalid username or password: ***" in refused
    assert "Invalid username or password" in caplog.text
    assert PASSWORD not in caplog.text + "".join(capfd.readouterr())


def test_a_broker_that_is_down_is_named():
    address = f"127.0.0.1:{free_port()}"
    message = failure(address)
    assert message.startswith(f"Cannot reach Kafka at {address}")
    assert "Connection refused" in message


@pytest.mark.parametrize(
    ("option", "advice"),
    [("auto.offset.reset", "Remove it"), ("group.id", "source.group"), ("sasl.pasword", "No such")],
)
def test_an_option_that_is_unknown_or_would_break_a_guarantee_is_refused(option, advice):
    with pytest.raises(UsageError, match=advice) as caught:
        check(KafkaSource(brokers="127.0.0.1:1", topics="logins", options={option: PASSWORD}), DECODER)
    assert PASSWORD not in str(caught.value)


def test_a_misspelt_topic_is_refused_with_the_nearest(kafka, topic, consume):
    with pytest.raises(UsageError, match=f"Did you mean '{topic}'"):
        consume(topics=topic + "s")
