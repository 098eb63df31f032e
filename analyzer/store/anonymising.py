"""A copy of a store that is fit to send: the same figures, with keyed hashes for names."""

import hmac
import secrets
from collections.abc import Callable
from pathlib import Path

import polars as pl

from analyzer.errors import UsageError
from analyzer.model.projects import project_of
from analyzer.store.database import Connection, Notify, append, fetch, open_store, transaction
from analyzer.store.rows import SOURCE_TABLES

HASH_CHARS = 12


def write_anonymised(connection: Connection, target: Path, notify: Notify) -> None:
    """Warnings and saved sweeps are left out, since they quote names."""
    if target.exists():
        raise UsageError(f"--anonymise writes a new store, and {target} exists.")
    key = secrets.token_bytes(32)  # kept nowhere

    def hashed(name: str) -> str:
        return name and hmac.new(key, name.encode(), "sha256").hexdigest()[:HASH_CHARS]

    def project(folder: str) -> str:
        root = project_of(folder)
        return hashed(root) + (f"/.worktrees/{hashed(folder)}" if root != folder else "")

    def tool(name: str) -> str:
        kind, *parts = name.split("__")
        return "__".join([kind, *map(hashed, parts)]) if kind == "mcp" else name

    def renamed(column: pl.Series, rename: Callable[[str], str]) -> pl.Series:
        return column.replace({each: rename(each) for each in column.drop_nulls().unique()})

    def in_order(column: pl.Series) -> pl.Series:
        """Ties between threads are broken by name."""
        names = sorted(column.drop_nulls().unique())
        return column.replace({each: f"{n:06}{hashed(each)}" for n, each in enumerate(names)})

    tables = {
        table: fetch(connection, f"FROM {table}")
        for table in ("sources", "paths", *SOURCE_TABLES)
        if table != "problems"
    }
    paths, threads, results = tables["paths"], tables["threads"], tables["results"]
    tables["paths"] = paths.with_columns(renamed(paths["path"], hashed), current=False)
    tables["threads"] = threads.with_columns(
        in_order(threads["name"]),
        in_order(threads["session"]),
        renamed(threads["project"], project),
    )
    sessions = dict(zip(threads["session"], tables["threads"]["session"], strict=True))
    drift = tables["drift"]
    tables["drift"] = drift.with_columns(
        renamed(drift["session"], lambda name: sessions.get(name) or hashed(name)),
        renamed(drift["kind"], lambda kind: f"of the unknown kind {hashed(kind)}"),
    )
    requests = tables["requests"]
    tables["requests"] = requests.with_columns(renamed(requests["message_id"], hashed))
    calls = {each: int(hashed(str(each)), 16) for each in results["call_key"].unique() if each}
    tables["results"] = results.with_columns(
        renamed(results["file"], hashed),
        renamed(results["tool"], tool),
        results["call_key"].replace(calls),
    )
    with open_store(target, notify) as copy, transaction(copy):
        for table, rows in tables.items():
            append(copy, table, rows)
