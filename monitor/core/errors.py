"""Failures that a user can act on. The command line prints them without a traceback."""


class MonitorError(Exception):
    """The job could not be done. The message names the cause."""

    exit_status = 1


class DamagedState(MonitorError):
    """Stored state that was in use turned out to be damaged."""


class ConfigError(MonitorError):
    """The config or the command line is wrong."""

    exit_status = 2
