"""What each format makes of a line, and that no line can harm it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerdrift.config.fields import Fields
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.formats.logs.lines import Logs
from peerdrift.sources.formats.tables import Unreadable
from peerdrift.sources.line_reader import LineCursor, LineReader
from peerdrift.sources.values.templates import template_of
from tests.sources.logs.writers import LOGS, in_cri, in_docker, text_of

STAMP = "[31/Jan/2024:14:05:00 +0100]"
SSHD, SUDO = "Jan 31 14:05:00 web sshd[7]: ", "Jan 31 14:05:00 web sudo: "


def rows_of(*lines):
    _, rows, _ = Logs().frame(list(lines), 0, False, lambda span: True)
    return Logs().values(rows)


def attribute(key, kind, value):
    return {"key": key, "value": {kind: value}}


CASES = {
    # RFC 5424
    '<165>1 2024-01-31T14:05:00.003Z db.example.org app - ID47 [a@1 x="\\"1\\]" x="2"][b y=""] \ufeffup': {
        **{"facility": "local4", "severity": "notice", "host": "db.example.org", "pid": None},
        **{"msgid": "ID47", "a.x": ['"1]', "2"], "b.y": "", "message": "up"},
    },
    "<0>1 - - - - - -": {"facility": "kern", "severity": "emerg", "time": None, "message": ""},
    "57 <13>1 2024-01-31T14:05:00+01:00 web app 9 - - [not data]": {"pid": "9", "message": "[not data]"},
    # RFC 3164, and what devices make of it
    "<34>Oct  1 22:14:15 10.0.0.9 su: 'su root' failed": {"host": "10.0.0.9", "program": "su"},
    "<34>Oct 11 22:14:15 su[4]: failed": {"host": None, "program": "su", "pid": "4", "message": "failed"},
    "Oct 11 22:14:15 web last message repeated 2 times": {"program": None, "host": "web"},
    "Oct 11 22:14:15 web postfix/smtpd[4]: up": {"program": "postfix/smtpd"},
    "Oct 11 22:14:15 fe80::1 sshd(pam_unix)[4]: up": {"host": "fe80::1", "program": "sshd(pam_unix)"},
    "<166>Oct 11 2023 22:14:15 wall : %ASA-6-302013: Built": {"host": "wall", "program": "%ASA-6-302013"},
    "<189>12: *Mar  1 18:46:11.5: %SYS-5-CONFIG_I: set": {"time": "Mar  1 18:46:11.5", "message": "set"},
    '<189>date=2024-01-31 time=14:05:00 user="a b"': {"time": "14:05:00", "user": "a b"},
    '2024-01-31T14:05:00+0100 web app: @cee: {"host": "x"}': {"host": "web", "message.host": "x"},
    f'Jan 31 14:05:00 web nginx: ::1 - - {STAMP} "GET / HTTP/1.1" 200 5': {
        **{"host": "web", "client_ip": "::1", "time": "2024-01-31T14:05:00+0100"}
    },
    "Jan 31 14:05:00 box auth.info sshd[7]: Invalid user a from ::1": {"host": "box", "user": "a"},
    "<14>Jan 31 14:05:00 wall Acme Wall CEF:0|a|b|1|2|n|5|src=::1": {"host": "wall", "src": "::1"},
    # sshd and sudo
    SSHD + "Accepted publickey for ann from ::1 port 2 ssh2: RSA SHA256:a1": {
        **{"user": "ann", "remote_ip": "::1", "outcome": "success", "auth_method": "publickey"}
    },
    SSHD + "Failed password for invalid user x from 1.1.1.1 port 1 from 10.0.0.1 port 2 ssh2": {
        **{"user": "x from 1.1.1.1 port 1", "remote_ip": "10.0.0.1", "outcome": "failure"}
    },
    SSHD + "message repeated 5 times: [ Failed password for root from 10.0.0.1 port 2 ssh2]": {
        **{"user": "root", "repeats": 5, "message.template": "Failed password for <*> from <*> port <*>"}
    },
    SSHD + "Invalid user  from 10.0.0.1 port 2": {"user": "", "remote_ip": "10.0.0.1", "outcome": "failure"},
    SSHD + "pam_unix(sshd:auth): authentication failure; logname= uid=0 ruser= rhost=a.org  user=ann": {
        **{"user": "ann", "remote_ip": "a.org", "outcome": "failure"}
    },
    SSHD + "Connection closed by authenticating user ann 10.0.0.1 port 2 [preauth]": {
        **{"user": "ann", "remote_ip": "10.0.0.1"}
    },
    SSHD + "Received disconnect from 10.0.0.1: 11: from 1.1.1.1": {"remote_ip": "10.0.0.1", "outcome": None},
    SSHD + "Bad protocol version identification 'from 1.1.1.1' from 10.0.0.1": {"remote_ip": "10.0.0.1"},
    SSHD + "pam_unix(sshd:session): session opened for user ann(uid=9) by (uid=0)": {"user": "ann"},
    SUDO + "  ann : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/ls -l": {
        **{"user": "ann", "run_as": "root", "command": "/bin/ls", "outcome": "success"}
    },
    SUDO + "ann : 3 incorrect password attempts ; TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/ls": {
        **{"user": "ann", "outcome": "failure", "message.template": "<*> : <*> incorrect password attempts"}
    },
    SUDO + "pam_unix(sudo:session): session opened for user root(uid=0) by ann(uid=9)": {
        **{"user": "ann", "run_as": "root"}
    },
    json.dumps(
        {
            "__REALTIME_TIMESTAMP": "1",
            "_COMM": "sshd",
            "_PID": ["1", "2"],
            "MESSAGE": "Invalid user a from ::1",
        }
    ): {"program": "sshd", "pid": "1", "user": "a", "_COMM": "sshd"},
    # access logs
    f'a.org 10.0.0.1 - Ann Lee {STAMP} "GET /a b?c HTTP/1.1" 200 5 "-" "x \\"y\\" \\x22" "a, b" 0.5 rt=1': {
        **{"vhost": "a.org", "user": "Ann Lee", "path": "/a b", "query": "c", "user_agent": 'x "y" "'},
        **{"extra1": "a, b", "extra2": "0.5", "rt": "1"},
    },
    f'::1, ::2 - - {STAMP} "\\x16\\x03" 400 0 "" "" "" 7': {
        "client_ip": "::1",
        "method": "(invalid)",
        "extra2": "7",
    },
    f'::1 - - {STAMP} "GET /" 200 - "-" "cut sho': {"path": "/", "bytes": 0, "user_agent": "cut sho"},
    '::1 - - [2024-01-31T14:05:00Z] "-" 408 -': {"time": "2024-01-31T14:05:00Z", "status": "408"},
    # CEF
    r"CEF:1|a\\|b\|c|1|2|n=1|High|p=C:\\a b|c q=1\n2 x.y[0]= end=5": {
        **{"vendor": "a\\", "product": "b|c", "name": "n=1", "p": "C:\\a b|c", "q": "1\n2"},
        **{"x.y[0]": "", "time": "5"},
    },
    "2024-01-31T14:05:00Z wall CEF:0|a|b|1|2|n|5|": {"host": "wall", "severity": "5"},
    "<13>1 2024-01-31T14:05:00Z wall app - - - CEF:0|a|b|1|2|n|5|rt=7": {"program": "app", "time": "7"},
    # logfmt
    r'a= b="" c="x\ty" d=e=f g="C:\q" h': {
        "a": "",
        "b": "",
        "c": "x\ty",
        "d": "e=f",
        "g": "C:\\q",
        "h": True,
    },
    # logs with a header
    '#Date: 2024-01-31 00:00:00\n#Fields: time a b\n14:05:00 "x y" -': {
        "date": "2024-01-31",
        "a": "x y",
        "b": None,
    },
    "#Fields: date time a\n2024-01-31\t14:05:00\tx y": {"time": "14:05:00Z", "a": "x y"},
    "#Time Format: Local\n#Fields: date time\n2024-01-31 14:05:00": {"time": "14:05:00"},
    '#Fields: date-time,a,b\n2024-01-31T14:05:00Z,,"x,y"': {"a": "", "b": "x,y"},
    "#separator \\x7c\n#set_separator|;\n#unset_field|?\n#fields|a|b|c|d|e\n"
    "#types|set[string]|set[string]|string|bool|string\nx;\\x3b|(empty)|\\xc3\\xa9\\\\|F|?": {
        **{"a": ["x", ";"], "b": [], "c": "é\\", "d": False, "e": None}
    },
    "2024-01-31T14:05:00.000Z 2 1 eni-1 - - - - - - - 1 2 - NODATA": {"srcaddr": None, "start": "1"},
    # OTLP
    json.dumps(
        {
            "resourceLogs": [
                {
                    "resource": {"attributes": [attribute("service.name", "stringValue", "shop")]},
                    "scopeLogs": [
                        {
                            "logRecords": [
                                {
                                    **{"timeUnixNano": "0", "observedTimeUnixNano": 9, "severityNumber": 20},
                                    "body": {
                                        "kvlistValue": {"values": [attribute("ok", "boolValue", False)]}
                                    },
                                    "attributes": [
                                        attribute("a", "arrayValue", {"values": [{"intValue": 1}]})
                                    ],
                                }
                            ]
                        }
                    ],
                }
            ]
        }
    ): {"service.name": "shop", "time": 9, "severity": "ERROR", "message": {"ok": False}, "a": [1]},
    '{"resourceSpans": [{"scopeSpans": [{"spans": [{"startTimeUnixNano":1,"endTimeUnixNano":"501"}]}]}]}': {
        **{"time": 1, "duration": 5e-7, "status": "UNSET"}
    },
    # wrappers
    in_cri('{"time": 0.5, "id": 18446744073709551617}'): {"log.time": 0.5, "id": 2**64 + 1},
    in_docker("#Error: full"): {"message": "#Error: full"},
    in_docker("srcaddr must be set before start"): {"stream": "stdout"},
    '{"resourceLogs": [{"scopeLogs": [{"logRecords": [{"traceId": "a", "body": {"x": %s}}]}]}]}'
    % ("[" * 1000 + "]" * 1000): {"trace_id": "a"},
    in_docker("#0 in main()"): {"message": "#0 in main()"},
}


@pytest.mark.parametrize("text", CASES, ids=range(len(CASES)))
def test_a_line_gives_its_fields(text):
    [row] = rows_of(*text.split("\n"))
    assert {name: row[name] for name in CASES[text]} == CASES[text]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("2024-01-31T14:05:00Z GET / 200", "not a line of a known log format"),
        ("Jan 31 2024 02:05:00 PM UTC,ann", "not a line of a known log format"),
        ("Jan 31 14:05:00 2024,ann", "not a line of a known log format"),
        ("<999>1 - - - - - -", "not a line of a known log format"),
        ("#Fields: date time\n2024-01-31", "the row does not fit the header"),
        ('{"resourceLogs": [7]}', "not valid OTLP"),
        ('{"ts": ', "not valid JSON"),
    ],
)
def test_a_line_that_cannot_be_read_says_why(text, reason):
    [row] = rows_of(*text.split("\n"))
    assert row.reason.startswith(reason)


@pytest.mark.parametrize(
    "messages",
    [
        ("Job 12 took 1.5ms on web-3", "Job 7 took 850µs on db.example.org"),
        ("Lost 10.0.0.1:80, 10.0.0.2:80", "Lost fe80::1", "Lost ::", "Lost abcdefabcdef"),
        ("No file /a/b for user ann", "No file C:\\b for user bob", "No file 'a b' for user x"),
        ("Sent to a@b.org\n  at main", "Sent  to https://b.org/?a=b"),
    ],
)
def test_messages_of_one_kind_share_a_template(messages):
    [template] = set(map(template_of, messages))
    assert template.startswith(messages[0].split()[0] + " ")


def test_a_template_keeps_what_tells_kinds_apart():
    message = "Can't save: java.io.IOException, state=failed."
    assert template_of(message) == message


SOUND = [*(line for text in CASES for line in text.split("\n")), *(log[1][0][:900] for log in LOGS.values())]
MARKS = [*' \t"\\[]{}<>|=:,#-01a\udcff\0é', "\\x", " from ", "null", "[]"]


@st.composite
def damaged(draw):
    line = draw(st.sampled_from(SOUND))
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(line)))
        line = line[:start] + draw(st.sampled_from(MARKS)) + line[start + draw(st.integers(0, 9)) :]
    return line


LINES = damaged() | st.text(max_size=30).map(lambda text: " ".join(text.splitlines()))
WRAPPED = st.builds(
    lambda wrap, *keys: wrap(*keys),
    st.sampled_from([in_cri, in_docker]),
    LINES,
    st.booleans(),
    st.sampled_from(["stdout", "stderr"]),
)
DECODER = Decoder(
    Fields(time="time", attributes=("user", "message.template"), numbers=("bytes",), keep=("*",))
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(LINES, max_size=6))
def test_each_line_is_a_row_unless_it_is_blank_or_a_directive(lines):
    starts, rows, done = Logs().frame(lines, 0, False, lambda span: True)
    assert done == len(lines)
    assert all(isinstance(row, dict | Unreadable) for row in Logs().values(rows))
    for line in (line for index, line in enumerate(lines) if index not in starts):
        is_header = line.startswith("#") or ("srcaddr" in line and line.islower())
        assert is_header or not line.strip("\x1a \t\xa0") or '"resource' in line or '"log"' in line


def outcomes(data, limit, sizes):
    found, cursor = [], LineCursor()
    for size in [*sorted(sizes), None]:
        reader, part = LineReader(None, DECODER.fields, 2048, cursor, 2023 * 12), data[:size]
        end = len(data) if size is None else None
        while batch := reader.read(lambda at, n, part=part: part[at : at + n], limit, "f", end):
            chunk = DECODER.decode(batch, 0)
            assert len(chunk.events) + len(chunk.rejects) == len(batch) <= limit
            events = zip(chunk.events.time.tolist(), chunk.events.texts("*").cells(), strict=True)
            rejects = iter(chunk.rejects)
            found += [next(events if usable else rejects) for usable in chunk.usable]
        cursor = reader.cursor
    assert (cursor.offset, cursor.row) == (len(data), len(found))
    return found


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(LINES | WRAPPED, max_size=12), st.integers(1, 3), st.lists(st.integers(0, 1200), max_size=4))
def test_rows_do_not_depend_on_how_a_log_arrives(lines, limit, sizes):
    data = text_of(lines).encode(errors="surrogateescape")
    assert outcomes(data, limit, sizes) == outcomes(data, 100, [])


@pytest.mark.parametrize("filler", [" ", '"', "\\", "[", "a", "1", "a=", ' a="', "a.", " from ", "' ", "|"])
def test_no_parser_takes_quadratic_time(filler):
    """Were one to, these lines would take it hours."""
    for sound in dict.fromkeys(line[:cut] for line in SOUND[::4] for cut in (0, 34, len(line))):
        line = sound + filler * (60_000 // len(filler)) + "\udcff"
        assert len(rows_of(line)) == (not line.startswith("#"))
        assert len(template_of(line)) <= 160
