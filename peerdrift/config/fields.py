"""The `[fields]` section: which parts of a row are read, and how."""

from peerdrift.config.section import Section


class Fields(Section):
    time: str
    """The event-time field. A field is a name or a dotted path."""
    entity: str = ""
    """Whose record it is. The field may hold a list."""
    record_id: str = ""
    """Rows with one id are one record."""
    attributes: tuple[str, ...] = ()
    """Categorical fields. Each may hold a list."""
    numbers: tuple[str, ...] = ()
    """Numeric fields."""
    timezone: str = "UTC"
    """The zone of times that name none, and of windows of a day or longer."""
