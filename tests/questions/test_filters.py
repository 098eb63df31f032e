"""Whose requests count, and on which days."""

from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

import analyzer
from analyzer.questions.usage.periods import block_labels
from analyzer.trace.ownership import Filters, zone_named
from tests.support import analyze, analyze_json, refusal, steady

HOUR_MS = 3_600_000


def test_a_day_asked_for_in_a_zone_is_one_whole_day_there():
    session = steady(1)
    for _ in range(20):
        session.pause(180).human().reply()
    path, zone = session.write(Path("logs")), ("--timezone", "Asia/Tokyo")
    day = analyze_json("usage", path, "--by", "day", *zone)["rows"][1]
    cost = pytest.approx(day["cost_usd"])
    only = ("--since", day["group"], "--until", day["group"])
    (found,) = analyze_json("usage", path, "--by", "day", *zone, *only)["rows"]
    assert (found["group"], found["cost_usd"]) == (day["group"], cost)
    loaded = analyzer.load(path, since=day["group"], until=day["group"])
    assert loaded.usage("day", timezone="Asia/Tokyo")["cost_usd"].to_list() == [cost]


def test_the_day_on_which_the_clocks_go_forward_has_23_hours():
    day = Filters.between("2026-03-29", "2026-03-29", zone_named("Europe/Paris"))
    assert day.until_ms - day.since_ms == 23 * HOUR_MS


def test_one_agents_request_opens_no_block_of_anothers():
    start = int(datetime(2026, 6, 1, 8, tzinfo=UTC).timestamp() * 1_000)
    times = pl.Series([start + hours * HOUR_MS for hours in (0, 3, 7)])
    labels = block_labels(times, pl.Series(["codex", "claude-code", "claude-code"]), UTC)
    assert labels.to_list() == ["2026-06-01 08:00 codex", *["2026-06-01 11:00 claude-code"] * 2]


def test_person_filters_and_is_in_every_view_of_the_recording():
    for name, reads in (("Ann", 2), ("Joanna", 4)):
        path = steady(reads, name=name).write(Path(name))
        analyze("load", path, "--db", "team.duckdb", "--person", name)
    team = ("--db", "team.duckdb", "--no-update")
    assert analyze_json("replay", *team, "--person", "ann", "--last")["recorded"]["requests"] == 3
    assert "--person" in refusal("usage", *team, "--person", "Bob")
    blocks = analyze_json("usage", *team, "--by", "block")["rows"]
    assert [row["group"].split()[-1] for row in blocks] == ["Ann", "Joanna"]
    joanna = analyzer.load(db="team.duckdb", person="Joanna")
    views = ("sessions", "requests", "tool_results", "compactions", "cache_breaks")
    query = " UNION ".join(f"SELECT person FROM {view}" for view in views)
    assert joanna.sql(query)["person"].to_list() == ["Joanna"]
