from tests.support import auto_at, play
from tests.synthetic.builder import Session

COMPACTED = Session().human().reads(20).compact().reads(15).reply()


def test_the_recorded_policy_reuses_the_recorded_size():
    assert play(COMPACTED, policy="recorded", base={}).fired == [(21, "auto", 60_100, 30_000)]


def test_any_other_policy_uses_its_own_size_on_the_same_request():
    assert play(COMPACTED, auto_at(60_000)).fired == [(21, "auto", 60_100, 23_000)]


def test_an_undone_compaction_leaves_growth_and_cache_as_if_it_never_happened():
    played = play(COMPACTED)
    assert [each["prompt"] for each in played.requests] == list(range(20_100, 90_101, 2_000))
    assert played.request(21)["read"] == 58_100
    assert played.totals["cache_breaks"] == 0


def test_rereading_is_not_counted_twice():
    reread = {"summary.reread_tokens": 4_000}
    assert play(COMPACTED, reread).request(36)["prompt"] == 90_100 - 4_000
    assert play(COMPACTED, reread, auto_at(60_000)).request(36)["prompt"] == 23_000 + 30_000


def test_recorded_failures_are_repeated():
    session = Session().human().reads(2)
    for _ in range(2):
        session.notice("Error during compaction: overloaded")
    played = play(session.notice("Prompt is too long").reply(), policy="recorded", base={})
    assert played.outcomes == [(3, "auto", "failed")] * 2 + [(3, "window", "too_long")]
    assert played.totals["longest_failure_streak"] == 2
