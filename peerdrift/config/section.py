"""What all sections of the settings share."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator

from peerdrift.core.windows import parse_span


class Section(BaseModel):
    """A table of the settings file. Each key's docstring is its entry in docs/reference/settings.md."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                nearest = get_close_matches(key, known, n=1)
                hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {', '.join(known)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return table


def _from_settings_folder(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


def _checked_span(text: str) -> str:
    return "{}{}".format(*parse_span(text))


LocalPath = Annotated[Path, AfterValidator(_from_settings_folder)]
Span = Annotated[str, AfterValidator(_checked_span)]
