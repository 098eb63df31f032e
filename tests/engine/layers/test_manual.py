import pytest

from tests.support import effective, play, steady
from tests.synthetic.builder import Session


@pytest.mark.parametrize("point", [21, "msg_s1_21"])
def test_at_a_chosen_request(point):
    assert play(steady(22), {"manual.at": [point]}).fired == [(21, "manual", 60_100, 23_000)]


@pytest.mark.parametrize(("size", "fired"), [(59_999, 0), (60_000, 0), (60_001, 1)])
def test_at_a_human_turn_above_a_share_of_the_window(size, fired):
    session = steady(19).human(size - 58_200).reads(5).reply()
    played = play(session, effective(80_000), {"manual.percent": 60})
    assert played.fired == [(21, "manual", size, 23_000)] * fired


def test_up_to_rewrites_the_kept_tail():
    played = play(steady(20), {"manual.at": [21], "manual.direction": "up_to"})
    assert played.fired == [(21, "manual", 60_100, 23_000 + 20_000)]
    assert played.request(21)["read"] <= 20_000


def test_from_keeps_the_cached_start():
    played = play(steady(20), {"manual.at": [21], "manual.direction": "from"})
    assert played.fired == [(21, "manual", 60_100, 40_100 + 3_000)]
    assert played.request(21)["read"] == 40_100


def test_a_recorded_compact_replays_where_it_was_typed():
    session = Session().human().reads(10).reply().compact("manual").human().reply()
    assert play(session, base={}).fired == [(12, "manual", 40_200, 30_100)]
    assert play(session).fired == [(12, "manual", 40_200, 23_000)]
    assert play(session, {"manual.enabled": False}).request(12)["prompt"] == 40_200


def two_turns(minutes, **options):
    """The first ends at 60,200 tokens."""
    return Session(**options).human().reads(20).reply().pause(minutes).human().reply()


@pytest.mark.parametrize(("size", "fired"), [(60_200, 1), (60_201, 0)])
def test_by_habit_at_the_end_of_a_turn_and_what_is_typed_next_stays(size, fired):
    played = play(two_turns(1), {"manual.turn_tokens": size})
    assert played.fired[:fired] == [(22, "manual", 60_300, 23_100)] * fired
    assert (played.request(22)["prompt"] == 60_300) != fired


@pytest.mark.parametrize(("minutes", "request_number"), [(59, None), (61, 22)])
def test_by_habit_before_a_long_pause_and_before_one_that_never_ends(minutes, request_number):
    played = play(two_turns(minutes), {"manual.pause_tokens": 60_000})
    assert played.outcomes == [(request_number, "manual", "ok")]


def test_a_person_who_knows_that_the_work_is_done_saves_the_last_call():
    habit = {"manual.turn_tokens": 60_000, "manual.after_last_turn": False}
    assert not play(steady(20), habit).events


@pytest.mark.parametrize("habit", ["manual.turn_tokens", "manual.pause_tokens"])
def test_a_habits_call_finds_the_cache_warm_and_comes_before_an_idle_one(habit):
    idling = {"idle.enabled": True, "idle.min_tokens": 60_000}
    played = play(two_turns(120, ttl="1h"), idling, {habit: 60_000})
    assert played.outcomes == [(22, "manual", "ok")]
    warm_call = (60_100 * 0.3 + 1_700 * 3 + 3_000 * 15) / 1e6
    assert played.totals["overhead_usd"] == pytest.approx(warm_call)
    assert played.totals["wait_seconds"] == 0


def test_a_subagent_has_no_habits():
    session = Session().human().reply()
    session.subagent("a").human().reads(30).reply().human().reply()
    assert not play(session, {"manual.turn_tokens": 60_000}).events
