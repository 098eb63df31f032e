"""Keeps sweep results in the store, each row with its full policy."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from analyzer.store.database import append, fetch, open_store, transaction
from analyzer.store.history import Notify


def saved_sweeps(store: Path | None, notify: Notify) -> pl.DataFrame:
    with open_store(store, notify, changes=lambda _: False, migrating=False) as connection:
        return fetch(connection, "FROM sweep_results ORDER BY saved_at, sweep, position")


def save_sweep(store: Path, rows: pl.DataFrame, notify: Notify) -> None:
    """Saving the same results again replaces the earlier copy."""
    # The policies are long, and differ from the first only by their settings.
    content = rows.drop("policy").write_ndjson() + rows["policy"][0]
    sweep = hashlib.sha256(content.encode()).hexdigest()[:12]
    rows = rows.with_columns(
        sweep=pl.lit(sweep),
        saved_at=datetime.now(UTC).replace(tzinfo=None),
        position=pl.int_range(pl.len()),
    )
    with open_store(store, notify) as connection, transaction(connection):
        connection.execute("DELETE FROM sweep_results WHERE sweep = ?", [sweep])
        append(connection, "sweep_results", rows)
