"""Failures that a user can act on. Each message names the cause and the next step."""


class PeerdriftError(Exception):
    """Something failed while running."""

    exit_status = 1


class UsageError(PeerdriftError):
    """The command, the settings or the input file is wrong."""

    exit_status = 2
