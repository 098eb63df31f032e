"""Sorts a run's warnings into kinds, so that the gravest can be shown in little room."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from analyzer.model.wording import plural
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
    unknowables = [each for each in about_input if not (each.file or each.brief)]
    return [
        *(Alert(DRIFT, [brief], is_summary=True) for brief in briefs),
        *(Alert(kind, _wordings(own), len(own) > 1) for kind, own in by_gravity.items() if own),
        *(Alert(SETTING, [each.message]) for each in about_settings),
        *(Alert(UNKNOWABLE, [each.message]) for each in unknowables),
    ]


def _wordings(notices: Sequence[Notice]) -> list[str]:
    first, count = notices[0], len(notices)
    more = f" (and {count - 1:,} more)" * (count > 1)
    without_folder = replace(first, file=PurePath(first.file or "").name)
    named = [f"{first}{more}", f"{without_folder}{more}"]
    files = len({each.file for each in notices})
    what = "Input was skipped" if first.skipped else "Input was in doubt"
    counted = f"{what} in {count:,} places, in {plural(files, 'file')}."
    return named + [counted] * (count > 1)
