"""The `[entities]` section."""

from typing import Literal

from pydantic import Field

from peerdrift.config.section import Section


class EntitySettings(Section):
    rule: Literal["graded", "paper"] = "graded"
    """`graded` weighs the evidence of a move. `paper` flags every entity that changes cluster alone."""
    min_score: float | None = Field(default=None, allow_inf_nan=False)
    """With the graded rule, alert from this score up. Left out, the threshold follows from the data."""
    merge_factor: float = Field(default=3.0, gt=0, allow_inf_nan=False)
    """With the paper's rule, its λ: clusters merge up to this many mean nearest-neighbour distances."""
    forget_after: int = Field(default=200, ge=1)
    """An entity is forgotten after this many windows without a record, or 30 if it was seen in only one."""
    max_entities: int = Field(default=2_000_000, ge=1)
    """The most entities to remember. Beyond it, those that have been absent longest are forgotten."""
