"""Sorts a run's warnings into kinds, so that the gravest can be shown in little room."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from analyzer.results.common import (
    DOUBT,
    DRIFT,
    SETTING,
    SKIPPED_BEFORE,
    SKIPPED_INPUT,
    UNKNOWABLE,
    Alert,
)
from analyzer.store.history import Notice


def alerts_of(about_input: Sequence[Notice], about_settings: Sequence[Notice] = ()) -> list[Alert]:
    """A doubt about a file loses no input, so it is shown only by the run that reads the file."""
    in_files = [each for each in about_input if each.file]
    by_gravity = {
        SKIPPED_INPUT: [each for each in in_files if each.skipped and not each.told],
        SKIPPED_BEFORE: [each for each in in_files if each.skipped and each.told],
        DOUBT: [each for each in in_files if not (each.skipped or each.told)],
    }
    briefs = dict.fromkeys(each.brief for each in about_input if each.brief)
    return [
        *(Alert(DRIFT, [brief], is_summary=True) for brief in briefs),
        *(
            Alert(gravity, _wordings(own), len(own) > 1)
            for gravity, own in by_gravity.items()
            if own
        ),
        *(Alert(SETTING, [each.message]) for each in about_settings),
        *(
            Alert(UNKNOWABLE, [each.message])
            for each in about_input
            if not (each.file or each.brief)
        ),
    ]


def _wordings(notices: Sequence[Notice]) -> list[str]:
    first, count = notices[0], len(notices)
    more = f" (and {count - 1:,} more)" * (count > 1)
    named = [
        f"{each}{more}" for each in (first, replace(first, file=PurePath(first.file or "").name))
    ]
    files = len({each.file for each in notices})
    what = "Input was skipped" if first.skipped else "Input was in doubt"
    counted = f"{what} in {count:,} places, in {files:,} file{'s' * (files > 1)}."
    return named + [counted] * (count > 1)
