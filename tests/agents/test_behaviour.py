"""Each agent's behaviour by version, on sessions small enough to work out by hand."""

from datetime import timedelta
from pathlib import Path

import pytest

from analyzer.agents import AGENTS
from analyzer.agents.behaviour import version_key
from tests.support import analyze, play, steady, workload
from tests.synthetic.builder import START, Session
from tests.synthetic.other_builders import PiSession, Rollout

SIZES = {"summary.tokens": 3_000, "summary.reread_tokens": 0, "restore.other_tokens": 0}
OPUS, OLD_SONNET = "claude-opus-5-6", "claude-sonnet-4-5"


def own(source, *settings, **options):
    """Under the defaults of the client that made it."""
    is_codex = isinstance(source, Path) and source.stem == "c1"
    return play(
        source, *settings, policy="inferred", base=SIZES, file="" if is_codex else {}, **options
    )


def dollars(per_million):
    return pytest.approx(per_million / 1e6)


@pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)
def test_a_table_is_in_order_and_each_row_has_evidence(agent):
    changes = agent.table.changes
    places = [(version_key(each.since), str(each.since_day or "")) for each in changes]
    assert places == sorted(places)
    assert all(each.what and each.evidence for each in changes)


@pytest.mark.parametrize(
    ("version", "model", "trigger"),
    [
        ("1.0.53", "claude-sonnet-4", 154_560),
        ("2.1.333", OPUS, 967_000),
        ("2.1.334", OPUS, 367_000),
        ("2.1.358", "claude-sonnet-4-6", 167_000),
        ("2.1.358", "claude-opus-4-6[1m]", 967_000),
        ("3.0.0", OPUS, 367_000),
    ],
)
def test_claude_codes_default_trigger(version, model, trigger):
    assert own(steady(1, version=version, model=model)).request(1)["trigger"] == trigger


def test_the_preset_is_the_newest_client_whatever_made_the_thread():
    played = play(steady(1, version="2.1.112", model=OPUS), policy="claude-code")
    assert played.request(1)["trigger"] == 367_000


@pytest.mark.parametrize(
    ("version", "outcomes"),
    [
        ("2.1.152", [(75, "auto", "ok")]),
        ("2.1.153", [(91, "window", "too_long"), (91, "reactive", "ok")]),
    ],
)
def test_older_models_come_to_compact_only_on_refusal(version, outcomes):
    session = steady(89, version=version, model=OLD_SONNET)
    session.rows.pop()
    session.context -= 100
    assert own(session.reads(1).compact().reply()).outcomes[:2] == outcomes


def test_a_stated_window_gives_such_a_model_a_trigger():
    played = own(steady(40, version="2.1.358", model=OLD_SONNET), {"window.tokens": 120_000})
    assert played.outcomes == [(35, "auto", "ok")]


@pytest.mark.parametrize(
    ("version", "model", "since"),
    [("2.1.352", OPUS, 1_900), ("2.1.353", "claude-sonnet-4-6", 2_660), ("2.1.353", OPUS, 3_458)],
)
def test_the_count_that_fires(version, model, since):
    assert own(steady(1, version=version, model=model)).request(2)["client_count"] == 20_200 + since


@pytest.mark.parametrize(
    ("version", "after"),
    [
        ("2.1.152", 23_000 + 5 * 1_900),
        ("2.1.153", 23_000 + 2_000 + 5 * 1_900),
        ("2.1.341", 23_000 + 2_000 + 5 * 1_900),
        ("2.1.345", 23_000 + 2_000),
    ],
)
def test_the_kept_round_and_what_is_restored(version, after):
    assert own(steady(40, version=version), {"window": "120k"}).fired[0][3] == after


@pytest.mark.parametrize(("version", "listing"), [("2.1.303", 0), ("2.1.304", 1_000)])
def test_the_list_of_skills_comes_back(version, listing):
    session = Session(version=version).listing(1_000).human()
    for _ in range(40):
        session.tool("Bash", 1_900)
    after = own(session.reply(), {"window": "120k"}).fired[0][3]
    assert after == pytest.approx(24_000 + listing, abs=20)


@pytest.mark.parametrize(
    ("version", "per_million"),
    [
        # It fires before request 35, at 88,100. Read, written, plain, then output.
        ("2.1.152", 86_100 * 0.3 + 100 * 3.75 + (1_900 + 1_900) * 3 + 4_000 * 15),
        ("2.1.340", 84_100 * 0.3 + 100 * 3.75 + (1_900 + 1_900) * 3 + 4_000 * 15),
        ("2.1.341", 84_100 * 0.3 + 100 * 3.75 + (1_900 + 1_700) * 3 + 3_000 * 15),
    ],
)
def test_claude_codes_summary_call(version, per_million):
    totals = own(steady(35, version=version), {"window": "120k"}).totals
    assert totals["overhead_usd"] == dollars(per_million)


def test_a_quick_refill_keeps_no_round_and_the_third_stops_the_client():
    session = Session(version="2.1.358").human().reads(7, 20_000).reply()
    played = own(session, {"window": "100k"})
    assert [(n, after) for n, _, _, after in played.fired[:3]] == [
        (3, 43_100),
        (4, 23_000),
        (6, 23_000),
    ]
    assert played.outcomes[3] == (8, "auto", "thrashing")


@pytest.mark.parametrize(
    ("version", "entrypoint", "compactions"),
    [("2.1.298", "cli", 0), ("2.1.299", "cli", 1), ("2.1.299", "sdk-cli", 0)],
)
def test_only_an_interactive_session_compacts_when_idle(version, entrypoint, compactions):
    session = steady(100, version=version, model=OPUS, ttl="1h", entrypoint=entrypoint)
    assert own(session.pause(70).human().reply()).totals["compactions"] == compactions


def long_sessions(count):
    return [steady(200, name=f"s{n}", version="2.1.358", model=OPUS) for n in range(count)]


@pytest.mark.parametrize(("sessions", "trigger"), [(1, 367_000), (2, 967_000)])
def test_sessions_that_show_another_default_win_over_the_table(sessions, trigger):
    work = workload(*long_sessions(sessions))
    assert not play(work, policy="inferred").events
    for played in (own(work), play(work, policy="claude-code")):
        assert played.request(1)["trigger"] == trigger


def test_the_user_is_told_when_they_do():
    paths = [each.write(".") for each in long_sessions(2)]
    assert (
        "show another default"
        in analyze("replay", *paths, "--policy", "claude-code", "--warnings").stderr
    )


def test_a_window_that_is_nobodys_default_is_the_users_own():
    sessions = [
        Session(f"s{n}", version="2.1.358", model=OPUS).human().reads(34).compact().reply()
        for n in range(3)
    ]
    assert own(workload(*sessions)).request(1)["trigger"] == 367_000


def test_codex_fires_at_90_percent():
    assert own(Rollout().human().commands(120).write()).outcomes == [(119, "auto", "ok")]


@pytest.mark.parametrize(("encrypted", "again"), [("", 6_000), ("A" * 11_534, 2_000)])
def test_codex_counts_earlier_turns_reasoning_again(encrypted, again):
    rollout = Rollout().human().reply(reasoning=5_000, encrypted=encrypted).human().commands(2)
    played = own(rollout.write())
    assert [each["client_count"] - each["prompt"] for each in played.requests] == [0, 0, again]


@pytest.mark.parametrize(
    ("provider", "per_million"),
    [("openai", 48_100 * 0.5 + 2_000 * 5 + 3_000 * 30), ("mine", 40_100 * 5 + 3_000 * 30)],
)
def test_codex_summarises_on_the_server_only_with_openai(provider, per_million):
    path = Rollout(provider=provider).human().commands(22).write()
    played = own(path, {"auto.trigger_tokens": 50_000})
    assert played.fired == [(21, "auto", 50_100, 13_100)]
    assert played.totals["overhead_usd"] == dollars(per_million)


def test_pi_keeps_a_tail_and_sends_a_shortened_conversation_uncached():
    played = own(PiSession().human().commands(92).write())
    assert played.fired == [(92, "auto", 184_100, 2_000 + 3_000 + 20_000)]
    assert played.totals["overhead_usd"] == dollars((100 + 81 * 600 + 500) * 5 + 3_000 * 25)


def test_pi_makes_two_calls_for_a_cut_inside_a_later_turn():
    played = own(PiSession().human().commands(9).reply().human().commands(83).write())
    assert played.fired[0][3] == 2_000 + 2 * 3_000 + 20_000


def test_pi_used_to_wait_for_the_end_of_the_turn():
    def fired_at(days):
        start = START.replace(month=8, day=28) + timedelta(days=days)
        session = PiSession(start=start).human().commands(94).reply().human().reply()
        return own(session.write()).fired[0][0]

    assert (fired_at(-1), fired_at(0)) == (96, 92)


@pytest.mark.parametrize(
    ("tokens", "per_million"),
    [
        (19_900, 80_300 * 0.3 + 100 * 3.75 + (19_900 + 1_700) * 3),
        # It is set aside, and the entry before the turn has expired. 95% of the prefix is left.
        (19_901, 19_000 * 0.3 + 61_200 * 3.75 + (100 + 1_700) * 3),
    ],
)
def test_the_call_at_a_turns_first_round_after_a_pause(tokens, per_million):
    session = steady(30, version="2.1.358").pause(9).human().reads(1, tokens).reply()
    assert own(session, {"window": "120k"}).totals["overhead_usd"] == dollars(per_million + 45_000)
