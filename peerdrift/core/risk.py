"""One scale for every finding: risk from 0 to 100, and the severity that follows from it.

A detector measures surprise, the negative logarithm of how seldom the stream produces anything as odd. It
gives that as an *excess*: a multiple of the surprise from which it alerts by default.
"""

from bisect import bisect_right
from typing import TypeVar

from peerdrift.core.arrays import Floats

SEVERITIES = ("low", "medium", "high", "critical")
SEVERITY_STEPS = (60, 70, 80)  # the risks of 1.5, 2.3 and 4 times the limit

Number = TypeVar("Number", float, Floats)


def risk_of(excess: Number) -> Number:
    """The default limit is a risk of 50. `sensitivity` moves the limit, and never a risk.

    >>> risk_of(0.0), risk_of(1.0), risk_of(4.0)
    (0.0, 50.0, 80.0)
    """
    return 100 * excess / (1 + excess)


def severity_of(risk: float) -> str:
    """
    >>> severity_of(50), severity_of(80)
    ('low', 'critical')
    """
    return SEVERITIES[bisect_right(SEVERITY_STEPS, risk)]
