"""A command's answer, in a form that the terminal, HTML and CSV can all be made from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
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
