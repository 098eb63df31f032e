"""Progress and warnings, which go to stderr."""

import sys
import time

import click

from analyzer.render.text import inert

QUIET_SECONDS = 1.0
# A log file gets a line now and then; a terminal gets one line that keeps changing.
LOG_SECONDS, TERMINAL_SECONDS = 5.0, 0.1


def notify(message: str) -> None:
    click.echo(inert(message), err=True)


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
