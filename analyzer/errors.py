"""Errors whose message is written for the user."""


class AnalyzeError(Exception):
    """Base of every error that analyze raises on purpose."""


class InputError(AnalyzeError):
    """A transcript, store or other file cannot be used. The command exits 1."""


class UsageError(AnalyzeError):
    """A setting, value or request is wrong. The command exits 2."""
