import re

import pytest

from tests.support import analyze, analyze_json
from tests.synthetic.builder import Session

COMPILED = ("--engine", "compiled")


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    session = Session(model="claude-opus-5", entrypoint="cli")
    for _ in range(9):
        session.human().reads(10).tool("Bash", 9_000).reply().pause(10)
    session.subagent("a1").human().reads(30).reply()
    session.write(folder)
    return folder


@pytest.fixture(scope="module")
def tuned(logs):
    return analyze_json("tune", logs, "--plan", "api", *COMPILED)


def test_each_remedy_saves_what_a_replay_with_its_flags_does(logs, tuned):
    def spend(*flags):
        found = analyze_json("replay", logs, "--policy", "today", *flags, *COMPILED)
        return found["simulated"]["spend_usd"]

    today, remedies = spend(), tuned["remedies"]
    assert {"/compact after a turn", "keep-alive pings", "smaller subagents"} <= {
        each["what"] for each in remedies if each["share"] > 0.01
    }
    for each in remedies:
        assert each["saving_usd"] == pytest.approx(today - spend(*each["flags"]))


def test_they_are_ranked_and_overlap(tuned):
    shares = [each["share"] for each in tuned["remedies"]]
    assert shares == sorted(shares, reverse=True)
    assert shares[0] < tuned["all_together"]["share"] < tuned["saving"]["share"] + sum(shares)


def test_the_list_fits_the_screen_and_says_what_is_not_worth_doing(logs):
    shown = analyze("tune", logs, *COMPILED).output
    assert len(shown.splitlines()) <= 30
    assert "\n1. " in shown
    assert re.search("don't bother: [^.]*/compact before a pause", " ".join(shown.split()))


def test_a_cap_on_tool_output_is_only_an_upper_bound(tuned):
    (cap,) = (each for each in tuned["remedies"] if "cap" in each["what"])
    assert (cap["evidence"], "Live tests" in cap["how"]) == ("upper bound", True)
