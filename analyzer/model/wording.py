"""Phrases that messages and pages share."""

from collections.abc import Sequence


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(*ends: str) -> str:
    """Ends that are equal are written once."""
    return " to ".join(dict.fromkeys(ends))


def first_few(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
