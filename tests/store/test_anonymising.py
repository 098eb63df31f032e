"""An anonymised store keeps only the names that are known to be public."""

from pathlib import Path

import pytest

from analyzer.model.catalog import Catalog
from analyzer.store import public_names
from tests.support import analyze, history_of, steady
from tests.synthetic.builder import Session

ARN = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-opus-4-5-v1:0"


def hashed(name):
    return name and "0f"


@pytest.mark.parametrize(
    "model",
    [
        ARN,
        "acme/gpt-5.4",
        "acme-claude-opus-4-6[1m]",
        "claude-opus-4-5@acme",
        "acme-tuned[1m]",
        "acme/claude-opus-4-6-fast",
    ],
)
def test_a_model_loses_its_account_and_keeps_its_prices(model):
    kept = public_names.model(model, hashed)
    assert "acme" not in kept and "123456789012" not in kept
    assert Catalog()[kept] == Catalog()[model]


@pytest.mark.parametrize(
    "model", ["claude-haiku-4-5-20251001", "us.anthropic.claude-opus-4-5-v1:0", "openai/gpt-5.4"]
)
def test_a_public_model_id_stays(model):
    assert public_names.model(model, hashed) == model


def test_no_private_name_is_left_in_the_file():
    session = Session(model=ARN).human().reads(1)
    for tool in ("acme-payroll_get_salary", "mcp_acme-payroll_list", "mcp__acme__x", "read_file"):
        session.tool(tool, 50, {})
    for row in session.reply().rows:
        row |= {"version": "2.1.300-acme", "effort": "acme"}
    analyze("load", session.write(Path()), "--anonymise", "--db", "sent.duckdb")
    content = Path("sent.duckdb").read_bytes()
    assert b"acme" not in content and b"123456789012" not in content
    history = history_of("sent.duckdb")
    assert {"Read", "read_file"} < set(history.results["tool"])
    assert history.results["tool"].n_unique() == 5


def test_everyones_lasting_store_keeps_a_person_of_its_own():
    def people(*stores):
        return sorted(history_of(*stores).threads["person"])

    lasting = [f"{name}/.local/share/analyze/history.duckdb" for name in ("ann", "bo")]
    for name, store in zip(("ann", "bo"), lasting, strict=True):
        analyze("load", steady(1, name=name).write(Path()), "--db", store)
    assert people(*lasting) == ["ann", "bo"]
    analyze("load", lasting[0], "--anonymise", "--db", "first.duckdb")
    analyze("load", lasting[1], "--anonymise", "--person", "Bo", "--db", "second.duckdb")
    assert people("first.duckdb", "second.duckdb") == ["Bo", "first"]
    analyze("load", *lasting, "--anonymise", "--db", "team.duckdb")
    assert len(set(people("team.duckdb")) - {"ann", "bo"}) == 2
