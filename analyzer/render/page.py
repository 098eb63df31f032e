"""A command's answer, in a form that the terminal, HTML and CSV can all be made from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

JSON_SCHEMA = 1


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]  # a leading "<" aligns a column left; a newline stacks its words
    rows: Sequence[Sequence[str]]
    note: str = ""
    screen_rows: int | None = None  # the terminal shows this many; 0 leaves the table to the report
    omitted: int = 0  # rows that exist beyond `rows`
    charts: Sequence[str] = ()  # how the names begin of those that a report sets before it

    def without_empty_columns(self) -> "Table":
        """A column of zeros says nothing, and nor does a table of them."""
        kept = [
            number
            for number, header in enumerate(self.headers)
            if header.startswith("<") or any(row[number].strip("-$0.%") for row in self.rows)
        ]
        headers = [self.headers[number] for number in kept]
        has_figures = not all(header.startswith("<") for header in headers)
        rows = [[row[number] for number in kept] for row in self.rows if has_figures]
        return replace(self, headers=headers, rows=rows)


@dataclass(frozen=True)
class Code:
    """Shown as it is, to be pasted."""

    text: str


class Chart(NamedTuple):
    name: str
    figure: "Figure"
    finding: str


Block = Table | Code | str


@dataclass(frozen=True)
class Page:
    command: str
    answer: str
    blocks: list[Block]
    # These are made only when asked for.
    data: Callable[[], dict[str, Any]]
    frames: Callable[[], dict[str, pl.DataFrame]] = dict
    charts: Callable[[], Iterator[Chart]] = lambda: iter(())
    cautions: list[str] = field(default_factory=list)
    next_step: str = ""  # at the foot of a terminal, and at the head of a report
