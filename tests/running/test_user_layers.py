"""A user's own layers: what they see, what they can do, and how their faults are told."""

from pathlib import Path

import pytest
from hypothesis import given, settings

import analyzer
from analyzer.model.policy import load_policy
from analyzer.model.user_layer import declare
from tests.support import (
    BY_HAND,
    LONG,
    analyze,
    analyze_json,
    refusal,
    simulation,
    steady,
    totals_of,
    workload,
)
from tests.synthetic.builder import Session
from tests.synthetic.chance import chances, random_session

engines = pytest.mark.parametrize("engine", ["interpreted", "compiled"])
WHEN_COLD = """\
import analyzer

@analyzer.layer
def when_cold(context, min_tokens: int = 100_000):
    print("noise")
    if context.human_turn and context.cache_cold and context.tokens >= min_tokens:
        context.summarise()
"""


def after_a_pause(context, minutes=60, keep=5):
    if context.role == "main" and context.idle_seconds >= minutes * 60:
        context.clear([each for each in context.results if each.kind in ("Read", "Bash")][:-keep])


def run(work, *functions, **values):
    policy = load_policy("none", declare(functions)).changed({**BY_HAND, **values})
    return simulation(work, policy)


def layer_file(text=WHEN_COLD):
    Path("mine.py").write_text(text)
    return "mine.py"


def paused():
    return steady(50).pause(10).human().reads(20).reply().write(Path())


@engines
def test_what_a_layer_sees(engine):
    seen = []

    def watch(context):
        names = ("request_number", "tokens", "role", "human_turn", "cache_cold", "idle_seconds")
        seen.append(
            (*(getattr(context, name) for name in names), [each[:4] for each in context.results])
        )

    session = Session().human().read("/app/a.py").tool("Bash", 500).reply().pause(6).human().reply()
    run(workload(session, engine=engine), watch)
    assert seen[-4:] == [
        (1, 20_100, "main", True, False, 0, []),
        (2, 22_100, "main", False, False, 2, [("Read", "/app/a.py", 1_900, 0)]),
        (
            3,
            22_700,
            "main",
            False,
            False,
            2,
            [("Read", "/app/a.py", 1_900, 1), ("Bash", None, 500, 0)],
        ),
        (
            4,
            22_900,
            "main",
            True,
            True,
            360,
            [("Read", "/app/a.py", 1_900, 2), ("Bash", None, 500, 1)],
        ),
    ]


@engines
@settings(max_examples=8)
@given(chances)
def test_a_copy_of_a_built_in_layer_does_just_what_that_does(engine, chance):
    work = workload(random_session(chance), engine=engine)
    own = run(work, after_a_pause, **{"after_a_pause.minutes": 5, "after_a_pause.keep": 2})
    built_in = run(
        work, **{"micro_time.enabled": True, "micro_time.gap_minutes": 5, "micro_time.keep": 2}
    )
    assert totals_of(own) == totals_of(built_in)
    assert own.requests.equals(built_in.requests)


@engines
def test_state_is_the_threads_own_and_rewinds_with_it(engine):
    paths = []

    def remember(context):
        context.state.setdefault("path", []).append(context.request_number)
        paths.append(tuple(context.state["path"]))

    session = Session().human().reply()
    fork = session.mark()
    tip = session.human().reply().mark()
    session.rewind(fork).human(50).reply().rewind(tip).human().reply()
    run(workload(session, Session("s2").human().reply(), engine=engine), remember)
    assert sorted(paths) == [(1,), (1,), (1, 2), (1, 2, 4), (1, 3)]


def test_state_may_hold_the_context_which_a_rewind_does_not_copy():
    same = []

    def hoard(context):
        same.append(context.state.setdefault("context", context) is context)

    session = Session().human().reply()
    fork = session.mark()
    run(workload(session.human().reply().rewind(fork).human(50).reply()), hoard)
    assert same == [True] * 3


@engines
@settings(max_examples=8)
@given(chances)
def test_a_reckless_layer_breaks_no_invariant(engine, chance):
    def reckless(context):
        old = context.state.setdefault("old", [])
        old += context.results[::3]
        context.clear(old + old)
        if context.request_number % 7 == 0:
            context.summarise(keep_tokens=context.tokens // 9)
        context.tokens = -1

    found = run(workload(random_session(chance), engine=engine), reckless)
    sent = found.requests.filter("sent")
    assert (sent["input"] + sent["write"] + sent["read"] == sent["prompt"]).all()
    assert sent["prompt"].min() > 0 <= sent["read"].min()
    assert (found.events["tokens_after"] <= found.events["tokens_before"]).all()


def test_the_command_line_runs_a_files_layers_and_their_parameters_are_settings():
    path, flags = paused(), ("--layer", layer_file())
    found = analyze_json("replay", path, *flags)
    assert [(each["layer"], each["request_number"]) for each in found["events"]] == [
        ("when_cold", 52)
    ]
    assert (found["simulated"]["compactions"], found["policy"]["when_cold"]["min_tokens"]) == (
        1,
        100_000,
    )
    assert "when_cold" in found["trust"]["cautions"][-1]
    swept = analyze_json("sweep", path, *flags, "--vary", "when_cold.min_tokens=100k:140k:40k")
    assert [row["simulated"]["compactions"] for row in swept["rows"]] == [1, 0]
    assert swept["rows"][0]["change"] < 0 == swept["rows"][1]["change"]
    compared = analyze_json("compare", path, *flags)["rows"]
    assert [row["policy"]["name"] for row in compared] == ["inferred", "inferred+when_cold"]
    assert list(compared[1]["tokens_freed_by_layer"]) == ["when_cold"]
    assert "when_cold" in analyze("replay", path, *flags, "--at", 60).stdout


def test_the_api_takes_functions_and_inline_settings_and_returns_each_request():
    transcripts = analyzer.load(LONG)
    entrants = {
        "without": {"after_a_pause.enabled": False},
        "with": ("inferred", {"after_a_pause.minutes": 5}),
    }
    rows = transcripts.compare(entrants, layers=[after_a_pause])
    result = transcripts.replay(settings={"after_a_pause.minutes": 5}, layers=[after_a_pause])
    assert rows["policy"].to_list() == ["without", "with"]
    assert (
        rows["cost_usd"][0]
        != rows["cost_usd"][1]
        == pytest.approx(result.requests["cost_usd"].sum())
    )
    assert result.requests.height == result.simulated["requests"]


@engines
@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "1 / (3 - context.request_number)",
            "mine.py:4: faulty raised ZeroDivisionError: division by zero (thread s1, request 3)",
        ),
        ("context.clear([1])", "mine.py:4: faulty raised TypeError: clear takes items"),
        ("context.summarise(-1)", "keep_tokens must be 0 or more"),
        ("raise SystemExit(0)", "faulty raised SystemExit"),
        ("if", "mine.py:4: loading it raised SyntaxError"),
    ],
)
def test_a_fault_names_the_file_line_thread_and_request(engine, body, message):
    file = layer_file(f"import analyzer\n@analyzer.layer\ndef faulty(context):\n    {body}\n")
    assert message in refusal(
        "replay", steady(5).write(Path()), "--layer", file, "--engine", engine
    )


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("def snip(context)", "already a layer or section named snip"),
        ("def mine(context, size)", "`size` needs a default"),
        ("async def mine(context)", "must be a plain function"),
    ],
)
def test_a_function_that_cannot_be_a_layer_is_refused(head, message):
    file = layer_file(f"import analyzer\n@analyzer.layer\n{head}: pass\n")
    assert message in refusal("replay", LONG, "--layer", file, code=2)


def test_a_policy_file_may_set_a_layer_but_never_runs_one():
    layer_file()
    Path("p.toml").write_text('extends = "inferred"\n[when_cold]\nmin_tokens = "500k"')
    assert "Unknown setting" in refusal("replay", paused(), "--policy", "p.toml", code=2)
    assert not analyze_json("replay", paused(), "--policy", "p.toml", "--layer", "mine.py")[
        "events"
    ]
