"""Makes docs/reference/settings.md from the sections' docstrings: `python -m tests.config.reference`."""

import json
from pathlib import Path
from typing import get_args

from peerdrift.config.settings import Settings
from peerdrift.config.sinks import Sink, SinkSettings
from peerdrift.config.source import SourceSettings

PAGE = Path(__file__).parents[2] / "docs/reference/settings.md"
INTRODUCTION = """\
# Settings

`peerdrift init FILE` writes a first `peerdrift.toml`, and `peerdrift check peerdrift.toml` tries it.
Relative paths start at the settings file. `${NAME}` in any text reads the environment. An unknown key is an
error. A length of time is a whole number and one of `s m h d w mo y`.

`[source]` and `[fields]` are needed. Without `[[sinks]]`, alerts go to standard output.
[State](state.md#changing-settings) says which settings can change between runs.

<!-- Made from peerdrift/config by `python -m tests.config.reference`. -->
"""


def page():
    parts = [INTRODUCTION]
    for name, field in Settings.model_fields.items():
        if name == "source":
            parts += [section(f'[source] type = "{tag(kind)}"', kind) for kind in kinds(SourceSettings)]
        elif name == "sinks":
            parts.append(section("[[sinks]]", Sink))
            parts += [
                section(f'[[sinks]] type = "{tag(k)}"', k, Sink.model_fields) for k in kinds(SinkSettings)
            ]
        elif name == "sensitivity":
            parts.append(section("sensitivity", Settings, Settings.model_fields.keys() - {name}))
        else:
            parts.append(section(f"[{name}]", field.annotation))
    return "\n".join(parts)


def kinds(union):
    return get_args(get_args(union)[0])


def tag(kind):
    return kind.model_fields["type"].default


def section(heading, model, inherited=()):
    lines = [f"## `{heading}`", ""]
    if "type" in model.model_fields:
        lines += [model.model_fields["type"].description or model.__doc__, ""]
    keys = {key: field for key, field in model.model_fields.items() if key not in ("type", *inherited)}
    if keys:
        lines += ["| key | default | meaning |", "|---|---|---|"]
        lines += [
            f"| `{key}` | {default(field)} | {' '.join(field.description.split())} |"
            for key, field in keys.items()
        ]
    return "\n".join(lines).rstrip() + "\n"


def default(field):
    if field.is_required():
        return "needed"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, "", (), {}) else f"`{json.dumps(value, default=str)}`"


if __name__ == "__main__":
    PAGE.write_text(page())
