import pytest

from tests.support import play
from tests.synthetic.builder import Session


def three_thoughtful_turns():
    session = Session()
    for _ in range(3):
        session.human().reply(100, thinking=1_000)
    return session.human().reply()


@pytest.mark.parametrize(("turns", "freed"), [(1, 2_000), (2, 1_000), (3, 0), (4, 0)])
def test_keeps_the_thinking_of_the_newest_turns(turns, freed):
    settings = {"api_thinking.enabled": True, "api_thinking.keep_turns": turns}
    assert play(three_thoughtful_turns(), settings).totals["tokens_freed"] == freed


def test_each_new_turn_clears_one_old_turn():
    assert play(three_thoughtful_turns(), {"api_thinking.enabled": True}).fired == [
        (3, "api_thinking", 22_500, 21_500),
        (4, "api_thinking", 22_700, 21_700),
    ]
