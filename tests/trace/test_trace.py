import pytest

from analyzer.trace.calibration import Learner, Quantity, Sample, Scope
from tests.support import analyze_json, auto_at, play, refusal, steady, workload
from tests.synthetic.builder import Session


def test_recorded_growth_is_divided_among_the_visible_blocks():
    session = Session().human()
    calls = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in ("A", "B")]
    session.respond(calls, 100)
    # Equal in length, but the second has four times the tokens.
    for name, text in (("A", " add" * 1_000), ("B", " 1" * 2_000)):
        result = {"type": "tool_result", "tool_use_id": name, "content": text}
        session.row("user", message={"role": "user", "content": [result]})
    session.context += 6_000
    assert workload(session.reply()).trace.results["tokens"].to_list() == pytest.approx(
        [1_200, 4_800], abs=5
    )


def test_growth_across_a_boundary_is_pre_tokens_less_the_previous_prompt():
    session = Session().human().reads(20)
    session.context += 700
    steps = workload(session.compact().reply()).trace.steps
    assert steps["growth"][20] == 60_800 - 58_100


def test_negative_growth_removes_only_what_the_simulated_context_still_holds():
    session = Session().human().reads(25).clear(30_000, logged=False).reply()
    assert play(session).request(26)["prompt"] == 40_100
    assert play(session, auto_at(60_000)).request(26)["prompt"] == 23_000 + 5 * 2_000


def test_a_file_that_begins_midway_takes_its_prefix_from_calibration():
    threads = workload(steady(3), steady(3, name="s2", prefix=140_000)).trace.threads
    assert threads["prefix_source"].to_list() == ["thread", "project"]
    assert 20_000 <= threads["prefix"][1] < 25_000


def test_tokens_per_tiktoken_token_are_measured_by_model():
    session = Session().human()
    for number in range(5):
        session.tool("Write", 1_000, {"content": " add" * 1_000, "n": number}, output=1_500)
        session.context += 500
    assert workload(session.reply()).trace.ratios[session.model][0] == pytest.approx(1.5, abs=0.02)


def test_learning_falls_back_from_thread_to_project_to_the_rest_to_the_default():
    scopes = [
        Scope(*each, {}) for each in (("main", "a"), ("main", "a"), ("main", "b"), ("sub", "a"))
    ]
    quantity = Quantity("size", "size", 100, 0, 1_000, inertia=(3, 1, 1))
    learner = Learner(quantity, scopes, [Sample(thread=0, step=5, value=500)])
    assert [learner.learn(thread) for thread in range(4)] == [
        (300, "thread"),
        (300, "project"),
        (200, "rest"),
        (100, "default"),
    ]
    assert learner.learn(0, leave_out=5) == (100, "default")


def test_recorded_compactions_pull_the_simulated_size_towards_theirs():
    def size_after(restored):
        session = Session().human()
        for _ in range(6):
            session.tool("Bash", 60_000).compact(restored=restored).reads(1, 10)
        return play(session.reply(), {"manual.at": [2]}, base={}).fired[0][3]

    assert size_after(20_000) - size_after(5_000) == pytest.approx(15_000 * 6 / 6.4, rel=0.02)


@pytest.mark.parametrize(
    ("flags", "requests"),
    [
        ("--since 2026-06-02", 1),
        ("--until 2026-06-01", 3 + 4),
        ("--project SHOP", 4),
        ("--model haiku", 4),
    ],
)
def test_filters_choose_what_is_counted(tmp_path, flags, requests):
    steady(2).pause(24 * 60).human().reply().write(tmp_path)
    steady(3, name="s2", project="/shop", model="claude-haiku-4-5").write(tmp_path)
    found = analyze_json("replay", ".", *flags.split())
    assert found["recorded"]["requests"] == requests
    assert found["simulated"] == found["recorded"]


def test_filters_that_match_nothing_say_so(tmp_path):
    assert "No request matches" in refusal("replay", steady(1).write(tmp_path), "--model", "gpt")
