"""Trying a sink without sending an alert."""

from concurrent.futures import Future
from contextlib import closing
from threading import Thread

from peerdrift.config.sinks import SinkSettings
from peerdrift.errors import PeerdriftError
from peerdrift.sinks.receivers import receiver_for

PATIENCE_SECONDS = 14  # the clients' own timeouts cover neither a name lookup nor a trickling answer


def check(sink: SinkSettings) -> str:
    """Say what was found, or raise PeerdriftError with the cause."""
    outcome: Future[str] = Future()

    def attempt() -> None:
        try:
            with closing(receiver_for(sink)) as receiver:
                outcome.set_result(receiver.check())
        except PeerdriftError as error:
            outcome.set_exception(error)
        except Exception as error:  # such as a proxy in the environment that httpx cannot use
            outcome.set_exception(PeerdriftError(str(error)))

    Thread(target=attempt, daemon=True).start()
    try:
        return outcome.result(PATIENCE_SECONDS)
    except TimeoutError:
        raise PeerdriftError(f"no answer within {PATIENCE_SECONDS} s. Check the address.") from None
