"""Follows a page of the docs as its reader would.

Each `sh` block is run, and one that ends with `# until Ctrl-C` keeps running until the page ends. A `toml`
block that begins with `# NAME.toml` is saved under that name. Each `text` block and each `>` quote is output,
so some command must have printed it.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from textwrap import dedent

from tests.servers import free_port, wait_until

ROOT = Path(__file__).parents[1]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
# .ci/run installs and tests, the image needs an engine, and the benchmarks need data or many minutes.
NOT_RUN_HERE = re.compile(r"\./run test|\.venv|mkdir ~|pip install|^docker |benchmarks[./]")
HAS_STARTED = re.compile(r"dashboard is at|starting on|resuming")


def all_blocks(page):
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, dedent(block)) for language, block in found]


def blocks(page, language):
    return [block for its_language, block in all_blocks(page) if its_language == language]


def runnable(block):
    lines = block.replace("\\\n", "").replace("./run demo", "peerdrift demo").splitlines()
    kept = [line for line in lines if not NOT_RUN_HERE.search(line)]
    return "\n".join(kept).replace("./run --version", "peerdrift --version")


def wording(text):
    """The text without its numbers and ids, which may differ on another kind of processor."""
    return re.sub(r"\b[0-9a-f]{16}\b|\d+([.,]\d+)*", "N", " ".join(text.split()))


def quotes(page):
    quoted = re.findall(r"(?:^> .*\n)+", page.read_text(), re.MULTILINE)
    return blocks(page, "text") + [re.sub(r"(?m)^> (\*\*.*?\*\*)?", "", quote) for quote in quoted]


class Terminal:
    def __init__(self, folder, **variables):
        self.folder, self.log, self.variables = folder, folder / "terminal.log", variables
        self.log.touch()

    def follow(self, page, until=lambda: True):
        """`until` says when the commands that keep running have done what the page promises."""
        with ExitStack() as running:
            for language, block in all_blocks(ROOT / page):
                if language == "toml" and (name := re.match(r"# (\S+\.toml)", block)):
                    (self.folder / name[1]).write_text(block.replace(":8080", f":{free_port()}"))
                elif language == "sh" and block.endswith("# until Ctrl-C\n"):
                    running.enter_context(self._running(block))
                elif language == "sh":
                    with self._started(runnable(block)) as process:
                        assert process.wait(300) == 0, block + self.log.read_text()[-2000:]
            wait_until(until, 120)
        self.assert_printed(page)

    def assert_printed(self, page):
        printed = self.log.read_text()
        for quote in quotes(ROOT / page):
            assert wording(quote) in wording(printed), f"{page} quotes what {self.log} lacks"

    @contextmanager
    def _running(self, block):
        block = re.sub(r"(?m)^peerdrift", "exec peerdrift", block)
        block = block.replace("peerdrift serve", f"peerdrift serve --listen 127.0.0.1:{free_port()}")
        before = len(self.log.read_text())
        with self._started(block) as process:
            wait_until(lambda: HAS_STARTED.search(self.log.read_text(), before) or process.poll() is not None)
            yield
            assert process.poll() is None, block + self.log.read_text()[before:]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0, block + self.log.read_text()[before:]

    @contextmanager
    def _started(self, script):
        with self.log.open("a") as log:
            environment = ENVIRONMENT | self.variables
            process = subprocess.Popen(
                ["sh", "-ec", script], cwd=self.folder, env=environment, stdout=log, stderr=log
            )
        try:
            yield process
        finally:
            process.kill()
            process.wait()
