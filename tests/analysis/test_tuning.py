import json
import random
from datetime import timedelta

import pytest

from analyzer.analysis.tuning.advice import tune
from analyzer.policy.policy import load_policy
from tests.support import BY_HAND, analyze, analyze_json, play, refusal, steady, workload
from tests.synthetic import agents
from tests.synthetic.builder import START, Session, write_rows


def days(count, make):
    return [make(name=f"s{day}", start=START + timedelta(days=day)) for day in range(count)]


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
    return analyze_json("tune", long_runs)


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
    assert (
        window["near_best"][0]
        <= window["cheapest_window"]
        <= window["window"]
        <= window["near_best"][1]
    )
    assert window["trigger"] == window["window"] - 33_000
    assert advice["holdout"]["holds"]
    reads = [each["share"] for each in advice["sensitivity"] if each["what"] == "cache read price"]
    assert reads[0] < advice["saving"]["share"] < reads[1]
    assert advice["floor"]["share"] >= advice["cheapest_saving"]["share"]
    assert advice["upper_bounds"][0]["share"] > 0


def test_the_printed_lines_are_json_to_paste_and_the_same_each_time(long_runs, advice):
    shown = analyze("tune", long_runs).stdout
    assert json.loads(shown[shown.index("{") : shown.rindex("}") + 1]) == advice["settings"]
    assert analyze_json("tune", long_runs) == advice


def test_pauses_of_some_minutes_call_for_the_1_hour_cache():
    def pausing(**options):
        session = Session(**options).human()
        for _ in range(8):
            session.reads(1).reply().pause(15).human()
        return session.reply()

    found = tune(workload(*days(6, pausing)), load_policy("inferred")).summary
    assert found["settings"] == {"promptCacheTtl": "1h"}


@pytest.mark.parametrize(
    ("sessions", "verdict"), [(4, "too little data"), (5, "keep what you have")]
)
def test_it_says_when_there_is_nothing_to_advise(sessions, verdict):
    work = workload(*days(sessions, lambda **options: steady(5, **options)))
    found = tune(work, load_policy("inferred")).summary
    assert (found["verdict"], found["settings"]) == (verdict, {})


def test_no_policy_made_only_of_full_summaries_beats_the_floor():
    work = workload(steady(200, model="claude-opus-5"), engine="compiled")
    floor = tune(work, load_policy("none").changed(BY_HAND)).summary["floor"]["cost_usd"]
    chance = random.Random(0)
    rivals = [{"window": window} for window in range(60_000, 300_000, 2_000)]
    rivals += [{"manual.at": list(range(n, 190, n))} for n in range(5, 60)]
    rivals += [{"manual.at": chance.sample(range(2, 200), 8)} for _ in range(40)]
    cheapest = min(spend(play(work, rival).totals) for rival in rivals)
    assert 0.97 * cheapest < floor <= cheapest


def test_other_agents_are_pointed_to_sweep():
    assert "analyze sweep" in refusal("tune", write_rows("log.jsonl", agents.codex()))
