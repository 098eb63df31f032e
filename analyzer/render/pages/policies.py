"""The page of `analyze policies`."""

import textwrap
from collections.abc import Mapping
from typing import Any

import polars as pl

from analyzer.agents.behaviour import NEWEST, Client
from analyzer.experiment.resolution import client_under
from analyzer.model.catalog import STANDARD_WINDOW
from analyzer.model.kinds import Value
from analyzer.model.layers import LAYERS
from analyzer.model.policy import FILE_FORMAT, PRESETS, Policy, load_policy, nested
from analyzer.model.settings import DEFAULTS, SETTINGS
from analyzer.model.thresholds import RESERVE_LIMIT
from analyzer.render import text
from analyzer.render.exports import to_json
from analyzer.render.page import Block, Code, Page, Table
from analyzer.trace.clients import behaviour_of


def _settings() -> list[dict[str, Any]]:
    stand_ins = {name for name, each in LAYERS.items() if each.stand_in}
    return [
        {
            "key": key,
            "default": each.default,
            "allowed": each.kind.describe(),
            "evidence": each.evidence,
            "stand_in": key.partition(".")[0] in stand_ins,
            "claude_code": each.claude_code or None,
            "help": each.help,
        }
        for key, each in SETTINGS.items()
    ]


def policies_page() -> Page:
    presets = [{"name": name, "about": load_policy(name).about} for name in PRESETS]
    settings = _settings()
    rows = [
        [
            row["key"] + " *" * row["stand_in"],
            textwrap.shorten(
                text.setting(row["default"]).replace("+", " "), 16, placeholder=" ..."
            ),
            row["evidence"],
            "yes" if row["claude_code"] else "no",
        ]
        for row in settings
    ]
    settable = [[row["key"], row["claude_code"]] for row in settings if row["claude_code"]]
    blocks: list[Block] = [
        Table("", ("<preset", "<policy"), [list(row.values()) for row in presets]),
        Table(
            "", ("<setting", "<default", "<evidence", "<user can set"), rows, "* a stand-in rule"
        ),
        Table("", ("<setting", "<in Claude Code"), settable),
    ]

    def frames() -> dict[str, pl.DataFrame]:
        flat = [{**row, "default": text.setting(row["default"])} for row in settings]
        return {
            "presets": pl.DataFrame(presets),
            "settings": pl.DataFrame(flat, infer_schema_length=None),
        }

    answer = "`analyze policies NAME` prints a preset as a file that you can copy and edit."
    return Page(
        "policies", answer, blocks, lambda: {"presets": presets, "settings": settings}, frames
    )


def _newest_defaults(policy: Policy) -> Mapping[str, Value]:
    """Those of the client that the policy starts from, on a model with a 200K window."""
    if policy["replay.client"] in ("own", "newest"):
        return {}
    return behaviour_of(
        client_under(policy, Client("", NEWEST, "", STANDARD_WINDOW, RESERVE_LIMIT))
    ).values


def policy_page(policy: Policy) -> Page:
    """Its text is valid TOML, so that it can be redirected into a file."""
    lines = [f"format = {FILE_FORMAT}", f"about = {to_json(policy.about)}"]
    values = {**DEFAULTS, **_newest_defaults(policy), **policy.values}
    sections = nested({key: values[key] for key in SETTINGS})
    for section, settings in sections.items():
        lines += ["", f"[{section}]"]
        for name, value in settings.items():
            declared = SETTINGS[f"{section}.{name}"]
            written = " ".join(to_json(value).split())
            unstated = "" if f"{section}.{name}" in policy.values else "# "
            lines.append(f"{unstated}{name} = {written}  # {declared.help} ({declared.evidence})")
    data = {"policy": {"name": policy.name, **sections}}
    return Page("policies", f"# {policy.name}"[:78], [Code("\n".join(lines))], lambda: data)
