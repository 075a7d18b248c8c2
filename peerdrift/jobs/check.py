"""`peerdrift check`: trying all that the settings name, without starting a run."""

import logging
from collections.abc import Callable, Iterator
from functools import partial

from peerdrift.config.settings import Settings
from peerdrift.core.arrays import Ints
from peerdrift.core.windows import span_length
from peerdrift.jobs.preflight import check_store, refuse_loops
from peerdrift.jobs.repair import check_state
from peerdrift.jobs.state_folder import StateFolder
from peerdrift.ordering.lateness_advice import ODD_SHARE, fitting_lateness, straggler_share
from peerdrift.sinks.check import check as check_sink
from peerdrift.sinks.cursors import name_sinks
from peerdrift.sources import live
from peerdrift.sources.decoder import Decoder

TRIED_ROWS = 100_000  # for the lateness: enough for several flushes of a slow shipper

log = logging.getLogger(__name__)


def trials(settings: Settings) -> Iterator[tuple[str, Callable[[], str]]]:
    """Each has a name, and says what it found or raises. None sends an alert or changes the state."""
    refuse_loops(settings)
    yield "source", partial(_check_source, settings)
    yield "state", partial(_check_state, settings)
    yield "store", partial(check_store, settings)
    for name, sink in name_sinks(settings.sinks).items():
        yield f"sink {name}", partial(check_sink, sink)


def source_stamps(settings: Settings, most: float = float("inf")) -> list[Ints]:
    """The times of each partition's rows, as a run would read them. It changes nothing."""
    assert settings.source
    return live.read_stamps(settings.source, Decoder(settings.fields), most)


def _check_source(settings: Settings) -> str:
    assert settings.source
    found = live.check(settings.source, Decoder(settings.fields))
    stamps, lateness = source_stamps(settings, TRIED_ROWS), settings.window.lateness
    share = straggler_share(stamps, lateness)
    if share > ODD_SHARE and span_length(fitting := fitting_lateness(stamps)) > span_length(lateness):
        log.warning(
            "the lateness does not fit: %.1f%% of the rows tried come more than %s behind, and may miss "
            'their window\'s verdict. Set [window] lateness = "%s".',
            100 * share,
            lateness,
            fitting,
        )
    return found


def _check_state(settings: Settings) -> str:
    state = StateFolder(settings)
    state.verify()
    check_state(state)
    return f"{state.path} {'will be resumed' if state.has_begun else 'is new'}"
