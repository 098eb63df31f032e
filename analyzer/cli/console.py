"""Progress, warnings and questions, which go to stderr."""

import sys
import time
from typing import TYPE_CHECKING

import click

from analyzer.render.text import inert

if TYPE_CHECKING:
    from analyzer.apply.changes import Change

QUIET_SECONDS = 1.0
# A log file gets a line now and then; a terminal gets one line that keeps changing.
LOG_SECONDS, TERMINAL_SECONDS = 5.0, 0.1


def notify(message: str) -> None:
    click.echo(inert(message), err=True)


def agrees_to(changes: list["Change"], yes: bool) -> bool:
    """Shows what would be written, and asks unless `yes`."""
    for line in (line for change in changes for line in ("", *change.diff().split("\n"))):
        notify(line.expandtabs(4))
    if not (yes or sys.stdin.isatty()):
        raise click.ClickException(
            "Nothing was written: there is no terminal to ask on. Add --yes."
        )
    if yes or click.confirm("Make this change?", err=True):
        return True
    notify("Nothing was written.")
    return False


class Progress:
    """Silent unless the work is slow."""

    def __init__(self, doing: str) -> None:
        self.doing = doing
        self.next_report: float | None = None
        self.shown = False

    def __call__(self, done: int, total: int) -> None:
        now, terminal = time.monotonic(), sys.stderr.isatty()
        if self.next_report is None:
            self.next_report = now + QUIET_SECONDS
        if done >= total:
            if self.shown and terminal:
                click.echo(f"\r{' ' * (len(self.doing) + 6)}\r", err=True, nl=False)
            self.next_report, self.shown = None, False
        elif now >= self.next_report:
            self.next_report = now + (TERMINAL_SECONDS if terminal else LOG_SECONDS)
            self.shown = True
            line = f"{self.doing} {done / total:.0%}"
            click.echo(f"\r{line}" if terminal else line, err=True, nl=not terminal)
