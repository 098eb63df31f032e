"""A copy of a store that is safe to share: the same figures, with keyed hashes for names."""

import hmac
import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from analyzer.errors import UsageError
from analyzer.model.prefix import KINDS
from analyzer.model.projects import project_of
from analyzer.store import public_names
from analyzer.store.database import Connection, append, fetch, open_store, transaction
from analyzer.store.history import Notify
from analyzer.store.links import under_top_sessions
from analyzer.store.rows import SOURCE_TABLES

HASH_CHARS = 12

Rename = Callable[[str], str]


def write_anonymised(
    connection: Connection, target: Path, person: str | None, notify: Notify
) -> None:
    """Writes the copy. Warnings and saved sweeps are left out, since they quote names."""
    if target.exists():
        raise UsageError(f"--anonymise writes a new store, and {target} exists.")
    key = secrets.token_bytes(32)  # kept nowhere

    def hashed(name: str) -> str:
        return name and hmac.new(key, name.encode(), "sha256").hexdigest()[:HASH_CHARS]

    tables = {
        table: fetch(connection, f"FROM {table}")
        for table in ("sources", "paths", *SOURCE_TABLES)
        if table != "problems"
    }
    tables["threads"] = under_top_sessions(tables["threads"])  # needs the real names
    renames = _renames(tables, person, hashed)
    for table, rows in tables.items():
        columns = (rows[name] for name in rows.columns if name in renames)
        tables[table] = rows.with_columns(_renamed(each, renames[each.name]) for each in columns)
    tables["paths"] = tables["paths"].with_columns(current=False)
    results = tables["results"]
    calls = {each: int(hashed(str(each)), 16) for each in results["call_key"].unique() if each}
    tables["results"] = results.with_columns(results["call_key"].replace(calls))
    with open_store(target, notify) as copy, transaction(copy):
        for table, rows in tables.items():
            append(copy, table, rows)


def _renames(
    tables: dict[str, pl.DataFrame], person: str | None, hashed: Rename
) -> dict[str, Rename]:
    """How to rename each column that can hold a private name, in whichever table."""

    def project(folder: str) -> str:
        root = project_of(folder)
        return hashed(root) + (f"/.worktrees/{hashed(folder)}" if root != folder else "")

    def in_order(column: str) -> Rename:
        """Hashes names but keeps their order, because ties between threads are broken by name."""
        names = sorted(tables["threads"][column].drop_nulls().unique())
        places = {name: f"{place:06}" for place, name in enumerate(names)}
        return lambda name: places.get(name, "") + hashed(name)

    def owner(name: str) -> str:
        """One person's store is left unnamed, so that it takes the name that it is sent under."""
        return name if name == person else hashed(name) * (people > 1)

    def keys(spaced: str) -> str:
        return " ".join(map(hashed, spaced.split()))

    people = tables["sources"]["person"].n_unique()
    words = partial(public_names.words, hashed=hashed)
    return {
        **dict.fromkeys(("path", "file", "message_id", "part"), hashed),
        **dict.fromkeys(("provider", "mode", "tier"), words),
        **dict.fromkeys(("aliases", "summary_calls"), keys),
        "arguments": lambda names: "",
        "name": in_order("name"),
        "session": in_order("session"),
        "project": project,
        "person": owner,
        "tool": partial(public_names.tool, hashed=hashed),
        "model": partial(public_names.model, hashed=hashed),
        "version": partial(public_names.version, hashed=hashed),
        "changes": partial(public_names.changes, hashed=hashed),
        "kind": lambda kind: kind if kind in KINDS else f"of the unknown kind {hashed(kind)}",
    }


def _renamed(column: pl.Series, rename: Rename) -> pl.Series:
    return column.replace({each: rename(each) for each in column.drop_nulls().unique()})
