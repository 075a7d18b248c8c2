"""`peerdrift check`."""

from peerdrift.cli.options import Config
from peerdrift.cli.terminal import plain
from peerdrift.errors import PeerdriftError


def check(config: Config) -> None:
    """Validate the settings, and try the source, the store and each sink. No alert is sent."""
    from concurrent.futures import ThreadPoolExecutor

    from peerdrift.config.settings import load_settings
    from peerdrift.jobs.check import trials

    failures: list[PeerdriftError] = []
    with ThreadPoolExecutor(16) as pool:  # together, so that several timeouts take no longer than one
        for name, trial in [(name, pool.submit(trial)) for name, trial in trials(load_settings(config))]:
            try:
                print(plain(f"ok      {name}: {trial.result()}"))
            except PeerdriftError as error:
                print(plain(f"failed  {name}: {error}"))
                failures.append(error)
    if failures:
        raise max(failures, key=lambda error: error.exit_status)
