"""The `analyze` command. Each subcommand imports what it needs only when it runs."""

import io
import sys
from typing import Any

import click

from analyzer.cli import compare, load, policies, replay, sql, sweep, tune, usage, validate
from analyzer.errors import AnalyzeError, UsageError
from analyzer.version import VERSION


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except AnalyzeError as error:
            from analyzer.reporting.text import inert

            failure = click.ClickException(inert(str(error)))
            failure.exit_code = 2 if isinstance(error, UsageError) else 1  # type: ignore[misc]
            raise failure from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="analyze")
def main() -> None:
    """Replay coding-agent transcripts through a simulation of compaction and the prompt cache.

    A PATH is a transcript, a folder of them, or - for standard input. With no PATH, the agents'
    own folders are read into a lasting store.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


for module in (usage, replay, sweep, compare, tune, validate, load, sql, policies):
    main.add_command(module.command)
