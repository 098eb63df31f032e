from datetime import UTC, datetime
from pathlib import Path

import genai_prices
import pytest

from analyzer.model.catalog import SHIPPED, Catalog, plain_name
from analyzer.model.policy import read_toml
from tests.support import analyze_json, play, refusal, steady
from tests.synthetic.builder import Session


@pytest.mark.parametrize(
    "model_id",
    [
        "claude-sonnet-4-5-20250929",
        "claude-sonnet-4-5@20250929",
        "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "anthropic/claude-sonnet-4.5",
        "claude-sonnet-4-5[1m]",
    ],
)
def test_a_model_is_known_under_any_providers_name(model_id):
    assert plain_name(model_id) == "claude-sonnet-4-5"


@pytest.mark.parametrize("name", read_toml(SHIPPED))
def test_prices_agree_with_an_independent_table(name):
    terms = Catalog()[name].periods()[-1][1]
    month = 6 if name == "gemini-2.5-pro" else 12  # later, that table bills it as its successor
    usage = genai_prices.Usage(input_tokens=1_000, output_tokens=1_000)
    try:
        theirs = genai_prices.calc_price(
            usage, name, genai_request_timestamp=datetime(2026, month, 25, tzinfo=UTC)
        )
    except LookupError:
        pytest.skip("not in that table")
    assert (terms.input, terms.output) == pytest.approx(
        (float(theirs.input_price) * 1_000, float(theirs.output_price) * 1_000)
    )


@pytest.mark.parametrize(("month", "write", "output"), [(2, 7.5, 22.5), (4, 3.75, 15)])
def test_a_request_is_billed_on_the_terms_of_its_day(month, write, output):
    session = Session(prefix=299_900, start=datetime(2026, month, 1, tzinfo=UTC)).human().reply()
    assert play(session).totals["cost_usd"] == pytest.approx((300_000 * write + 100 * output) / 1e6)


def test_a_users_file_adds_a_model_and_changes_another(tmp_path):
    Path("models.toml").write_text(
        '["house-model"]\ninput = 2\noutput = 10\n\n["claude-haiku-4-5"]\noutput = 7\n'
    )
    path = steady(0, model="house-model").write(tmp_path)
    cost = analyze_json("replay", path, "--models", "models.toml")["recorded"]["cost_usd"]
    assert cost == pytest.approx((20_100 * 2.5 + 100 * 10) / 1e6)
    haiku = Catalog(Path("models.toml"))["claude-haiku-4-5"]
    assert (haiku.input, haiku.output) == (1, 7)


def test_a_mistake_in_that_file_is_named(tmp_path):
    Path("models.toml").write_text('["house-model"]\ninptu = 2\n')
    message = refusal("replay", steady(0).write(tmp_path), "--models", "models.toml")
    assert "house-model" in message
    assert "inptu" in message
