"""What the words in a field's name suggest. Values decide what a field can be, and names among those."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


OWN_TIME = _words("ts time timestamp datetime eventtime date stamp event utc")
TIME = OWN_TIME | _words("at epoch created day month year when period hour start")
LATER_TIME = _words(
    "updated modified received ingested ingest loaded end ended finished closed birth expires"
)
TIME_PARTS = _words(
    "year quarter month week weekday day hour minute second dow doy dayofweek weekend mday wday timezone"
)
IDS = _words("id ids uuid guid key no number name")
NUMBERED = _words("order invoice ticket flight route seat gate room")  # their numbers are names, not amounts
CODES = (
    IDS
    | NUMBERED
    | _words(
        "code status statuscode errorcode rcode substatus zip zipcode postcode uid type category version"
    )
    | _words("port dport dstport dpt proto protocol flags")
)
RECORDS = _words("event record message log row transaction")
LABELS = _words("label truth")
VERDICTS = _words("anomaly anomalous outlier fraud attack malicious changepoint target class")
ENTITIES = (  # a person is a likelier entity than the machine they use, and that than its address
    _words(
        "entity user username userid uid enduser actor principal subject account customer member employee "
        "person author cast player patient driver student subscriber owner sender caller email card"
    ),
    _words(
        "device host hostname computer machine server sensor vehicle node station client instance pod meter"
    ),
    _words("ip addr clientip ipaddress srcip srcaddr"),
)
PLACES = _words("country region city location site")
TARGETS = _words("dst dest destination target resp upstream to recipient")  # what is reached, not who acts
PASSING = _words("connection conn flow process thread session request trace span correlation logon")
COMMAND_LINES = _words("commandline cmdline cmd line args argv argument")
NOT_ENTITIES = (
    NUMBERED
    | PASSING
    | COMMAND_LINES
    | _words(
        "action resource path url uri endpoint query message msg template text title description agent "
        "referer referrer country city region state category type status code tag term keyword port "
        "command error"
    )
)
PROCESS_IDS = _words("pid ppid tid")
CLIENT_PORT = re.compile(r"(src|source|client|remote|orig|s|c) ?port|spt")
METADATA = re.compile(  # of Elasticsearch, Splunk, Azure, Kafka, pandas and the tools that load warehouses
    r"""_(id|index|type|score|version|ignored|seq_no|primary_term|raw|cd|bkt|si|serial|indextime|sourcetype)
    | _(ResourceId|SubscriptionId|BilledSize|IsBillable|ItemId|offset|partition) | SourceSystem
    | splunk_server\w* | linecount | punct | time(start|end)pos | date_zone
    | Unnamed:\ \d+ | __index_level_\d+__
    | (_source\.)?(@version | (@metadata|ecs|data_stream|kafka)\..* | log\.offset | input\.type)
    | (_airbyte|_fivetran|_sdc|_dlt|_?etl)_.*""",
    re.VERBOSE,
)


def words_of(name: str) -> list[str]:
    """
    >>> words_of("actor.userID")
    ['actor', 'user', 'id']
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def kind_of(words: list[str]) -> str:
    """What a field's values name.

    >>> [kind_of(words_of(name)) for name in ("user_id", "users", "user_agent", "NewProcessId")]
    ['user', 'user', 'agent', 'process']
    """
    last = next((word for word in reversed(words) if word not in IDS and word != "address"), "")
    return last if last.endswith(("ss", "us", "args")) else last.removesuffix("s")
