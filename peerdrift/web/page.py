"""The client as one HTML page, with its scripts and styles inside."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

import orjson

CLIENT = files("peerdrift.web") / "client"


def embeddable(value: object) -> bytes:
    r"""JSON in which no text can end the script element around it.

    >>> embeddable("</script>")
    b'"\\u003c/script>"'
    """
    return orjson.dumps(value).replace(b"<", b"\\u003c")


def build_page(embedded: object = None) -> bytes:
    """Without data the page asks its server. With data it may ask nobody."""
    script, style = _joined(".js"), _joined(".css")
    policy = (
        f"default-src 'none'; script-src '{_digest(script)}'; style-src '{_digest(style)}'; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    if embedded is None:
        policy += "; connect-src 'self'"
    before, after = (CLIENT / "page.html").read_text("utf-8").split("$data")
    parts = {"policy": policy, "style": style, "script": script}
    return embeddable(embedded).join(Template(text).substitute(parts).encode() for text in (before, after))


def _joined(suffix: str) -> str:
    """The files share one scope. main.js starts the client, so it comes last."""
    names = sorted((file.name for file in CLIENT.iterdir()), key=lambda name: (name == "main.js", name))
    return "\n".join((CLIENT / name).read_text("utf-8") for name in names if name.endswith(suffix))


def _digest(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
