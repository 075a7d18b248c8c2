"""The `[entities]` section."""

from typing import Literal

from peerdrift.config.section import Section


class EntitySettings(Section):
    rule: Literal["graded", "paper"] = "graded"
    """`graded` weighs the evidence of a move. `paper` flags every entity that changes cluster alone."""
