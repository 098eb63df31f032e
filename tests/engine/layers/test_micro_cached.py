import pytest

from tests.support import CLEARED, play, steady

ON = {"micro_cached.enabled": True}


@pytest.mark.parametrize(("results", "deleted"), [(11, 0), (12, 0), (13, 8)])
def test_above_twelve_results_all_but_five_go(results, deleted):
    assert play(steady(results), ON).totals["tokens_freed"] == deleted * CLEARED


def test_the_write_is_the_growth_and_the_read_falls_by_what_went():
    played = play(steady(14), ON)
    request = played.request(14)
    assert (request["write"], request["read"]) == (2_000, 44_100 - 8 * CLEARED)
    assert played.totals["cache_breaks"] == 0


def test_deletions_stay_pinned():
    played = play(steady(21), ON)
    assert [event["request_number"] for event in played.events] == [14, 22]
    assert played.request(22)["prompt"] == 62_100 - 16 * CLEARED
