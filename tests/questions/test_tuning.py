import json
import random
from datetime import timedelta
from pathlib import Path

import pytest

from analyzer.model.policy import load_policy
from analyzer.questions.tuning import search
from analyzer.questions.tuning.advice import advise
from analyzer.results.encoding import as_plain
from tests.support import BY_HAND, analyze, analyze_json, play, refusal, steady, workload
from tests.synthetic import agents
from tests.synthetic.builder import START, Session, write_rows
from tests.synthetic.other_builders import PiSession, Rollout


def days(count, make):
    return [make(name=f"s{day}", start=START + timedelta(days=day)) for day in range(count)]


def tune(work, policy):
    return as_plain(advise(work, policy)[0].advice)


def spend(totals):
    return totals["cost_usd"] + totals["overhead_usd"]


@pytest.fixture(scope="module")
def long_runs(tmp_path_factory):
    """On a 1M model and the 1-hour cache, with no pause."""
    folder = tmp_path_factory.mktemp("runs")
    for number, session in enumerate(days(6, Session)):
        session.model, session.ttl = "claude-opus-5", "1h"
        session.human().reads(120 + 15 * number).reply().write(folder)
    return folder


@pytest.fixture(scope="module")
def advice(long_runs):
    return analyze_json("tune", long_runs, "--plan", "api")


def test_the_saving_is_what_a_replay_of_the_advice_gives(long_runs, advice):
    settings = advice["settings"]
    assert (advice["verdict"], settings["promptCacheTtl"]) == ("change", "5m")
    flags = ("--window", settings["autoCompactWindow"], "--ttl", "5m")
    before, after = (
        analyze_json("replay", long_runs, "--policy", "claude-code", *each)["simulated"]
        for each in ((), flags)
    )
    assert advice["saving"]["usd"] == pytest.approx(spend(before) - spend(after))
    assert advice["extra_compactions"] == after["compactions"] - before["compactions"]


def test_it_comes_with_its_interval_range_and_checks(advice):
    low, high = advice["saving"]["interval"]["share"]
    assert 0 < low < advice["saving"]["share"] < high
    (window,) = advice["windows"]
    assert window["near_best"][0] <= window["window"] <= window["near_best"][1]
    assert window["cheapest_window"] <= window["window"]
    assert window["trigger"] == window["window"] - 33_000
    assert advice["holdout"]["holds"]
    reads = [each["share"] for each in advice["sensitivity"] if each["what"] == "cache read price"]
    assert reads[0] < advice["saving"]["share"] < reads[1]
    assert advice["floor"]["share"] >= advice["cheapest_saving"]["share"]
    assert advice["upper_bounds"][0]["share"] > 0


def test_the_printed_lines_are_json_to_paste_and_the_same_each_time(long_runs, advice):
    shown = analyze("tune", long_runs, "--plan", "api").stdout
    assert json.loads(shown[shown.index("{") : shown.rindex("}") + 1]) == advice["settings"]
    assert analyze_json("tune", long_runs, "--plan", "api")["settings"] == advice["settings"]


def test_pauses_of_some_minutes_call_for_the_1_hour_cache():
    def pausing(**options):
        session = Session(**options).human()
        for _ in range(8):
            session.reads(1).reply().pause(15).human()
        return session.reply()

    found = tune(workload(*days(6, pausing)), load_policy("inferred"))
    assert found["settings"] == {"promptCacheTtl": "1h"}


@pytest.mark.parametrize(
    ("sessions", "verdict"), [(4, "too little data"), (5, "keep what you have")]
)
def test_it_says_when_there_is_nothing_to_advise(sessions, verdict):
    work = workload(*days(sessions, lambda **options: steady(5, **options)))
    found = tune(work, load_policy("inferred"))
    assert (found["verdict"], found["settings"]) == (verdict, {})


def test_no_policy_made_only_of_full_summaries_beats_the_floor():
    work = workload(steady(200, model="claude-opus-5"), engine="compiled")
    floor = tune(work, load_policy("inferred").changed(BY_HAND))["floor"]["cost_usd"]
    chance = random.Random(0)
    rivals = [{"window": window} for window in range(60_000, 300_000, 2_000)]
    rivals += [{"manual.at": list(range(n, 190, n))} for n in range(5, 60)]
    rivals += [{"manual.at": chance.sample(range(2, 200), 8)} for _ in range(40)]
    cheapest = min(
        spend(play(work, {"auto.enabled": False}, rival, policy="claude-code").totals)
        for rival in rivals
    )
    assert 0.97 * cheapest < floor <= cheapest


def test_a_log_with_no_settings_to_tune_is_pointed_to_sweep():
    assert "analyze sweep" in refusal("tune", write_rows("log.jsonl", agents.plain_anthropic()))


def test_hourly_threads_mean_a_subscription_whose_advice_loses_on_neither_meter(long_runs):
    found = analyze_json("tune", long_runs)
    assert (found["plan"], [each["meter"] for each in found["meters"]]) == (
        "subscription",
        ["subscription", "api"],
    )
    assert "promptCacheTtl" not in found["best_found"]
    assert all(each["share"] >= 0 for each in found["meters"])


def test_a_key_means_api_prices():
    sessions = days(5, lambda **options: Session(ttl="1h", **options).keyed().human().reply())
    assert tune(workload(*sessions), load_policy("inferred"))["plan"] == "api"


def test_a_window_is_not_advised_if_a_few_extra_requests_would_cancel_it(monkeypatch):
    def growing_fast(**options):
        return Session(model="claude-opus-5", **options).human().reads(24, 9_000).reply()

    work = workload(*days(6, growing_fast))
    policy = load_policy("inferred").changed(BY_HAND)
    (margin,) = (each["margin_requests"] for each in tune(work, policy)["meters"])
    assert margin is None or margin >= 4
    monkeypatch.setattr(search, "EXTRA_REQUESTS", 0)
    monkeypatch.setattr("analyzer.questions.tuning.advice.EXTRA_REQUESTS", 0)
    assert tune(work, policy)["meters"][0]["margin_requests"] < 4


def test_only_models_still_in_use_get_lines_and_an_old_client_is_told_what_they_need():
    old = [
        steady(150, name=f"o{n}", model="claude-opus-4-7", start=START - timedelta(days=90 + n))
        for n in range(4)
    ]
    new = days(4, lambda **options: steady(150, model="claude-opus-5", **options))
    found = tune(workload(*old, *new, engine="compiled"), load_policy("inferred"))
    assert list(found["settings"]["modelSettings"]) == ["claude-opus-5"]
    assert [(each["needs"], each["yours"]) for each in found["needs_client"]] == [
        ("2.1.288", "2.1.160")
    ]
    assert found["period"]["monthly_usd"] > found["period"]["monthly_saving_usd"] > 0


def test_it_names_who_would_pay_more():
    def pausing(**options):
        session = Session(**options).human()
        for _ in range(12):
            session.reads(1).reply().pause(15).human()
        return session.reply()

    work = workload(*days(6, pausing), steady(9, name="x", project="/busy"))
    found = tune(work, load_policy("inferred"))
    assert [(each["by"], each["name"]) for each in found["worse_off"]] == [("project", "/busy")]
    assert found["lifetime"]["break_even_share"] == pytest.approx(0.75 / 1.9)
    assert found["lifetime"]["your_share"] > 0.75


def test_each_agent_gets_its_section_in_its_own_language():
    for n in range(5):
        start = START.replace(month=12) + timedelta(days=n)
        Rollout(f"c{n}", start=start).human().commands(110 + n).write()
        PiSession(f"p{n}", start=start).human().commands(85 + n).write()
    found = {each["agent"]: each for each in analyze_json("tune", Path())["agents"]}
    assert list(found["codex"]["settings"]) == ["model_auto_compact_token_limit"]
    assert list(found["pi"]["settings"]["compaction"]["modelOverrides"]) == [
        "anthropic/claude-opus-4-5"
    ]
    assert "model_auto_compact_token_limit = " in analyze("tune", Path()).stdout


def test_it_says_how_many_sessions_it_left_out(tmp_path):
    for number in range(6):
        steady(2, name=f"s{number}", model="claude-sonnet-4-6" if number else "house").write(
            tmp_path
        )
    assert "On 5 of 6 sessions" in analyze("tune", tmp_path).stdout
