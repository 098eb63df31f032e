import pytest

from tests.support import analyze_json, steady


def miss(session):
    session.cached = 0
    return session


def switch(**values):
    def change(session):
        vars(session).update(values)
        miss(session).human().reply()

    return change


def rewound(session):
    fork = session.mark()
    session.human().reads(9).reply().rewind(fork).human().reply()


def with_the_apis_reason(session):
    miss(session).human().reply()
    session.rows[-1]["message"]["diagnostics"] = {"cache_miss_reason": {"type": "tools_changed"}}


def stripped_thinking(session):
    session.model = "claude-haiku-4-5"
    session.human().reply(thinking=500)
    session.context -= 500
    miss(session).human().reply()


@pytest.mark.parametrize(
    ("cause", "happen"),
    [
        ("expiry", lambda session: session.pause(6).human().reply()),
        ("compaction", lambda session: session.compact("manual").reply()),
        ("clearing", lambda session: session.clear(9_000).reply()),
        ("unlogged clearing", lambda session: session.clear(9_000, logged=False).reply()),
        ("model switch", switch(model="claude-opus-4-6")),
        ("client upgrade", switch(version="2.1.161")),
        ("rewind", rewound),
        ("stripped thinking", stripped_thinking),
        ("API: tools changed", with_the_apis_reason),
        ("unexplained", switch()),
    ],
)
def test_each_break_gets_its_cause(tmp_path, cause, happen):
    session = steady(10)
    happen(session)
    found = analyze_json("replay", session.write(tmp_path), "--policy", "recorded")["cache_breaks"]
    assert [each["cause"] for each in found["recorded"]["costliest"]] == [cause]
    assert found["simulated"] == found["recorded"]


def test_breaks_are_ranked_by_what_they_cost_beyond_a_read(tmp_path):
    session = steady(5).pause(6).human().reads(5).reply().pause(6).human().reply()
    found = analyze_json("replay", session.write(tmp_path))["cache_breaks"]["recorded"]["costliest"]
    assert [(each["tokens_rewritten"], each["cost_usd"]) for each in found] == [
        (40_300, pytest.approx(40_300 * 3.45 / 1e6)),
        (30_100, pytest.approx(30_100 * 3.45 / 1e6)),
    ]
