import pytest

import peerdrift
from peerdrift.errors import UsageError
from tests.sources.samples import ROWS


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS, {"record_id": "--time"}, "^`record_id`: frame has no field '--time'"),
        ([{**row, "ts": "01/02/2024"} for row in ROWS], {}, "or `time_format='month-first'`"),
    ],
)
def test_an_error_names_keywords_and_not_flags(rows, options, message):
    with pytest.raises(UsageError, match=message):
        peerdrift.scan(rows, **options)
