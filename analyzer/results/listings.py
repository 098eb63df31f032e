"""The results of the commands that simulate nothing: `load`, `sql` and `policies`."""

import polars as pl
from msgspec import Struct

from analyzer.model.kinds import Value
from analyzer.model.policy import Policy
from analyzer.results.common import PolicyInForce


class LoadExhibits(Struct, frozen=True):
    stores_merged: int
    paths_named: bool


class Loaded(Struct, frozen=True):
    store: str
    files: int
    files_read: int
    sessions: int
    requests: int
    exhibits: LoadExhibits


class QueryRows(Struct, frozen=True):
    rows: pl.DataFrame


class Preset(Struct, frozen=True):
    name: str
    about: str


class DeclaredSetting(Struct, frozen=True):
    key: str
    default: Value
    allowed: str
    evidence: str
    stand_in: bool
    claude_code: str | None
    help: str


class Policies(Struct, frozen=True):
    presets: list[Preset]
    settings: list[DeclaredSetting]


class PolicyListing(Struct, frozen=True):
    policy: PolicyInForce
    exhibits: Policy
