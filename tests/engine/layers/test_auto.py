import pytest

from tests.support import auto_at, play, steady
from tests.synthetic.builder import Session

ALWAYS_FAILS = {"summary.failure_rate": 1}


@pytest.mark.parametrize(
    ("trigger", "request_number", "before"),
    [(60_099, 21, 60_100), (60_100, 21, 60_100), (60_101, 22, 62_100)],
)
def test_fires_at_or_above_the_trigger(trigger, request_number, before):
    assert play(steady(25), auto_at(trigger)).fired == [(request_number, "auto", before, 23_000)]


def test_default_trigger_is_167k_on_200k_and_967k_on_1m():
    on = {"auto.enabled": True}
    assert play(steady(80), on).fired == [(75, "auto", 168_100, 23_000)]
    assert play(steady(2, model="claude-opus-5"), on).request(1)["trigger"] == 967_000


def test_percent_lowers_the_trigger_but_never_raises_it():
    on = {"auto.enabled": True}
    assert play(steady(2), on, {"auto.percent": 50}).request(1)["trigger"] == 90_000
    assert play(steady(2), on, {"auto.percent": 99}).request(1)["trigger"] == 167_000


def test_growth_goes_on_from_the_compacted_size():
    played = play(steady(25), auto_at(60_000))
    assert [played.request(n)["prompt"] for n in (20, 21, 22)] == [58_100, 23_000, 25_000]
    assert (played.totals["compactions"], played.totals["tokens_freed"]) == (1, 37_100)


def test_breaker_stops_after_three_failures_and_counts_the_calls_saved():
    played = play(steady(30), auto_at(60_000), ALWAYS_FAILS)
    assert played.outcomes == [(n, "auto", "failed") for n in (21, 22, 23)]
    totals = played.totals
    assert (totals["longest_failure_streak"], totals["calls_wasted"]) == (3, 3)
    assert totals["calls_saved"] == 8  # requests 24 to 31


def test_without_the_breaker_every_later_request_wastes_a_call():
    totals = play(steady(30), auto_at(60_000), ALWAYS_FAILS, {"auto.max_failures": 0}).totals
    assert (totals["longest_failure_streak"], totals["calls_saved"]) == (11, 0)


def test_a_success_resets_the_streak():
    flaky = {"summary.failure_rate": 0.5, "auto.max_failures": 0}
    events = play(steady(80), auto_at(40_000), flaky).events
    streak = 0
    for event in events:
        streak = streak + 1 if event["outcome"] == "failed" else 0
        assert event["outcome"] == "ok" or event["failure_streak"] == streak
    assert {event["outcome"] for event in events} == {"ok", "failed"}


def refilling(every):
    session = Session().human()
    for _ in range(5):
        session.reads(every - 1, 100).read("/app/big.log", 30_000)
    return session.reply()


def test_the_third_quick_refill_thrashes_and_nothing_compacts_after():
    played = play(refilling(every=3), auto_at(50_000))
    assert played.outcomes == [
        (4, "auto", "ok"),
        (7, "auto", "ok"),
        (10, "auto", "ok"),
        (13, "auto", "thrashing"),
    ]
    assert played.totals["thrashing_threads"] == 1


def test_refills_one_request_slower_are_no_thrash():
    played = play(refilling(every=4), auto_at(50_000))
    assert (played.totals["compactions"], played.totals["thrashing_threads"]) == (5, 0)


def test_events_describe_their_chain():
    first, second, *_ = play(refilling(every=3), auto_at(50_000)).events
    names = ("compaction_id", "previous_compaction_id", "requests_since_compaction", "threshold")
    assert [first[name] for name in names] == [1, None, None, 50_000]
    assert [second[name] for name in names] == [2, 1, 3, 50_000]
    assert (first["continues_chain"], second["continues_chain"]) == (False, True)


def test_a_subagent_compacts_alone():
    session = Session().human().reads(3)
    session.subagent("helper").human().reads(25).reply()
    played = play(session.reads(3).reply(), auto_at(60_000))
    assert [event["thread"] for event in played.events] == ["s1/agent-helper"]
    assert played.request(7)["prompt"] == 32_100
