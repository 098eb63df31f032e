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
