"""The `[records]` section."""

from typing import Literal

from peerdrift.config.section import Section


class RecordSettings(Section):
    detector: Literal["lunar", "repen", "sp", "knn", "lof", "dbscan"] = "lunar"
    """The model that ranks records. `lunar` works behind REPEN's representation when records are wide."""
