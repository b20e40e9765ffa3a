"""Failures that users can act on. Each message is one line that names the cause."""


class FramerateError(Exception):
    """The job could not be done."""


class UsageError(FramerateError):
    """The settings make no sense, or lie past a limit."""


class InputError(FramerateError):
    """An input is missing, unreadable or not a video."""


class DamageError(InputError):
    """An input is truncated or damaged."""


class OutputError(FramerateError):
    """The output could not be written."""


class ModelError(FramerateError):
    """The weights or the device cannot be used."""
