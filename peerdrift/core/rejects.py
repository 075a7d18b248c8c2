"""Rows and cells that could not be used."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Reject:
    """A row that could not be used."""

    position: str  # `events.csv:17` for a file's line, `logins/3@1042` for a topic's partition and offset
    reason: str  # `cause: detail`; rejects are counted by the cause, so it holds none of the row's text
    raw: str

    @property
    def cause(self) -> str:
        return self.reason.partition(":")[0]


@dataclass(frozen=True, slots=True)
class BadCell:
    """A value that its field cannot hold. It counts as missing, and its row is judged on the other fields."""

    position: str
    field: str
    reason: str
    raw: str  # the whole row

    cause = Reject.cause
