import pytest

from tests.support import play
from tests.synthetic.builder import Session

SESSION = Session().human().read("/app/a.py", 5_000).tool("Bash", 8_000).reply()
ON = {"result_cap.enabled": True}


@pytest.mark.parametrize(("cap", "freed"), [(7_999, 1), (8_000, 0), (8_001, 0), (4_000, 5_000)])
def test_cuts_what_is_over_the_cap(cap, freed):
    assert play(SESSION, ON, {"result_cap.max_tokens": cap}).totals["tokens_freed"] == freed


def test_named_tools_only():
    played = play(SESSION, ON, {"result_cap.max_tokens": 4_000, "result_cap.tools": "read"})
    assert played.fired == [(2, "result_cap", 25_200, 24_200)]


def test_breaks_no_cache():
    played = play(SESSION, ON, {"result_cap.max_tokens": 1_000})
    assert [(each["read"], each["write"]) for each in played.requests[1:]] == [
        (20_100, 1_100),
        (21_200, 1_100),
    ]
