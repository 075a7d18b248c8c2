"""Why a record is odd, in words and as evidence."""

from collections import Counter
from typing import Any

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.evidence import to_record
from peerdrift.core.windows import to_iso
from peerdrift.core.wording import spell
from peerdrift.detectors.records.causes import Blame, pair_of
from peerdrift.detectors.records.cohorts import EVERYBODY
from peerdrift.detectors.records.scorer import NeighbourScorer, usual_range

SHOWN = 3  # fields in a summary, and nearest records in the evidence
PEERS_SHOWN = 5
LONGEST_NAME = 60  # characters of a user's text in a summary; the evidence has all of it

Evidence = dict[str, Any]


class Explainer:
    """It keeps what the records of a flood have in common, so that each further one is cheap."""

    def __init__(self, fields: Fields, scorer: NeighbourScorer) -> None:
        self._fields, self._scorer, self._records = fields, scorer, len(scorer.reference)
        self._cohorts: dict[int, tuple[str, Evidence]] = {}
        self._rows: dict[int, Evidence] = {}

    def explain(self, record: dict[str, Any], found: Blame, size: float) -> tuple[str, Evidence]:
        """What is odd about the record, as a phrase, and the evidence."""
        if found.cohort not in self._cohorts:
            self._cohorts[found.cohort] = self._describe_cohort(found.cohort)
        company, compared = self._cohorts[found.cohort]
        numbers = [self._odd_number(record, found, column) for column in found.columns]
        pair, rare = self._unlikely_pair(found) if found.pair else None, self._rare_values(record)
        if pair:
            reason = _tell_pair(pair, self._records)
        elif numbers and (size > 0 or not rare):
            reason = _tell_numbers(numbers, company)
        else:
            reason = _tell_rare(rare, self._records)
        nearest = map(self._describe_row, found.nearest.tolist() if self._fields.numbers else ())
        return reason, {
            "record": record,
            "times_the_limit": round(size, 2),
            "odd_fields": numbers,
            **({"unlikely_pair": pair} if pair else {}),
            **({"rare_values": rare} if rare else {}),
            "compared_with": compared,
            "nearest_ordinary_records": [near for near in nearest if near["record"] != record][:SHOWN],
        }

    def subject(self, record: dict[str, Any], found: Blame) -> str:
        """Whose record it is, and its first attributes, which tell the reader what kind of record it is."""
        owner = record.get(self._fields.entity)
        name = _short(owner[0] if isinstance(owner, list) else owner) if owner else "A record"
        named = [
            f"{key} {_short(record[key])}" for key in self._fields.attributes if isinstance(record[key], str)
        ]
        return f"{name} ({', '.join(named[:SHOWN])})" if named and not found.pair else name

    def _describe_row(self, row: int) -> Evidence:
        if row not in self._rows:
            events = self._scorer.reference[row : row + 1].events(self._fields)
            self._rows[row] = {"time": to_iso(events.time[0]), "record": to_record(events, 0)}
        return self._rows[row]

    def _describe_cohort(self, cohort: int) -> tuple[str, Evidence]:
        """Whom a record was compared with, as the end of a phrase and as evidence."""
        scorer = self._scorer
        rows = scorer.cohorts.members(cohort)
        if cohort == EVERYBODY:
            return "", {"who": "all recent records", "records": len(rows)}
        if cohort < scorer.first_peer_group:
            field, value = scorer.categories.common[cohort - 1]
            name = self._fields.attributes[field]
            compared = {"who": f"records with {name} {value}", "records": len(rows)}
            return f" for {name} {_short(value)}", compared
        peers = Counter(scorer.reference[rows.astype(np.int64)].texts()[0].firsts().tolist())
        examples = [name for name, _ in peers.most_common(PEERS_SHOWN)]
        compared = {"who": "peers", "records": len(rows), "entities": len(peers), "such_as": examples}
        return " for its peers", compared

    def _odd_number(self, record: dict[str, Any], found: Blame, column: int) -> Evidence:
        name, (low, median, high) = self._fields.numbers[column], self._scorer.usual(found.cohort, column)
        return {
            "field": name,
            "value": record[name],
            "usual": median,
            "usual_low": low,
            "usual_high": high,
            "in_nearest_records": usual_range(self._scorer.reference.numbers[found.nearest, column])[1],
            "deviations_from_nearest": round(float(found.gaps[column]), 1),
        }

    def _unlikely_pair(self, found: Blame) -> Evidence:
        categories, (first, second) = self._scorer.categories, found.pair
        return {
            "values": pair_of(self._fields, self._scorer, found),
            "records_with_both": int(categories.together[first, second]),
            "expected_by_chance": round(categories.expected[first, second]),
        }

    def _rare_values(self, record: dict[str, Any]) -> list[Evidence]:
        """Those that are in fewer reference records than a record has neighbours."""
        shares = [
            (self._scorer.categories.share(field, value), name, value)
            for field, name in enumerate(self._fields.attributes)
            for value in (record[name] if isinstance(record[name], list) else filter(None, [record[name]]))
        ]
        return [
            {"field": name, "value": value, "share_of_records": round(share, 5)}
            for share, name, value in sorted(shares)[:SHOWN]
            if share * self._records < self._scorer.parameters.neighbours
        ]


def _tell_numbers(numbers: list[Evidence], company: str) -> str:
    def tell(odd: Evidence) -> str:
        value, low, high = odd["value"], odd["usual_low"], odd["usual_high"]
        if low is None:
            return f"{odd['field']} {spell(value)} (usually empty{company})"
        if _is_usual(odd):
            near = spell(odd["in_nearest_records"])
            return f"{odd['field']} {spell(value)} (the nearest records{company} have {near})"
        span = spell(low) if low == high else f"{spell(low)} to {spell(high)}"
        return f"{odd['field']} {spell(value)} (usually {span}{company})"

    outside = [odd for odd in numbers if not _is_usual(odd)]
    return " and ".join(map(tell, (outside or numbers)[:SHOWN]))


def _is_usual(odd: Evidence) -> bool:
    """Whether the value is ordinary in itself, and odd only beside the record's other values."""
    return odd["in_nearest_records"] is not None and odd["usual_low"] <= odd["value"] <= odd["usual_high"]


def _tell_pair(pair: Evidence, records: int) -> str:
    both = " with ".join(f"{name} {_short(value)}" for name, value in pair["values"].items())
    seen, expected = pair["records_with_both"] or "none", pair["expected_by_chance"]
    rarity = f"{seen} of {records:,} recent records had both, where chance gives {expected:,}"
    return f"{both}: each is common, but {rarity}"


def _tell_rare(rare: list[Evidence], records: int) -> str:
    if not rare:
        return "no field that stands out"
    count = round(rare[0]["share_of_records"] * records) or "none"
    return f"{rare[0]['field']} {_short(rare[0]['value'])}, seen in {count} of {records:,} recent records"


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"
