"""Random sessions and random policies, for property tests."""

from hypothesis import strategies as st

from analyzer.policy.policy import Policy
from analyzer.policy.settings import SETTINGS
from tests.synthetic.builder import Session

MODELS = ("claude-sonnet-4-6", "claude-haiku-4-5", "claude-opus-5-6")
# Values for every setting, small enough that a short session meets them.
VALUES = {
    "replay.mode": ("rules", "inferred", "recorded"),
    "window.model_tokens": ("catalog", 110_000, 75_000),
    "window.tokens": ("none", 90_000, 70_000),
    "replay.client": ("own", "own", "claude-code", "codex", "pi"),
    "window.by_model": ((), ("claude-opus-5-6:80000",)),
    "count.since_percent": (100, 0, 182),
    "output_limit.max_chars": ("recorded", 8_000),
    "output_limit.preview_chars": ("none", 400),
    "auto.trigger_tokens": ("none", "none", 50_000),
    "summary.instruction_tokens": (1_500, 0),
    "summary.result_tokens": ("none", 500),
    "summary.write_cache": ("unshared", "always", "never"),
    "summary.send_kept_tokens": (0, 20_000),
    "summary.keep_rounds": (0, 1, 3),
    "window.subagent_tokens": ("none", 60_000),
    "window.prefix_change_tokens": (0, -5_000, 3_000, -50_000),
    "result_cap.max_tokens": (25_000, 2_000, 1),
    "result_cap.tools": ((), ("Bash",)),
    "snip.trigger_percent": (60, 45, 90),
    "snip.target_percent": (45, 10),
    "snip.keep_rounds": (10, 1),
    "micro.tools": (("Read", "Bash"), ("Agent",)),
    "micro.placeholder_tokens": (8, 0, 1_000),
    "micro_time.gap_minutes": (60, 0, 5),
    "micro_time.keep": (5, 1),
    "micro_time.keep_rounds": (0, 8),
    "micro_size.trigger_tokens": ("warning", 0),
    "micro_size.target_tokens": (40_000, 0, 5_000),
    "micro_size.keep": (3, 0),
    "micro_size.min_freed_tokens": (20_000, 0),
    "micro_cached.trigger_results": (12, 5),
    "micro_cached.keep": (5, 0),
    "api_tools.trigger_tokens": (100_000, 30_000),
    "api_tools.keep": (3, 0),
    "api_tools.clear_at_least_tokens": (0, 10_000),
    "api_tools.exclude_tools": ((), ("Read",)),
    "api_thinking.keep_turns": (1, 2),
    "collapse.commit_percent": (90, 50),
    "collapse.block_percent": (95, 90, 100),
    "collapse.span_tokens": (20_000, 100),
    "collapse.keep_percent": (10, 0, 90),
    "auto.buffer_tokens": (13_000, 0, 25_000),
    "auto.reserve_tokens": ("model", 0),
    "auto.percent": (100, 50),
    "auto.max_failures": (3, 0, 1),
    "auto.thrash_limit": (3, 0, 1),
    "auto.thrash_turns": (3, 30),
    "memory.min_tokens": (10_000, 0),
    "memory.min_messages": (5, 0),
    "memory.max_tokens": (40_000, 10_000),
    "memory.start_tokens": (10_000, 60_000),
    "memory.update_tokens": (5_000, 0, 20_000),
    "memory.update_calls": (3, 0),
    "memory.written_tokens": (500, 5_000),
    "memory.section_tokens": (2_000, 50),
    "memory.notes_tokens": (12_000, 400),
    "summary.tokens": ("calibrated", 0, 60_000),
    "summary.analysis_tokens": ("calibrated", 0),
    "summary.model": ("same", "claude-haiku-4-5"),
    "summary.retries": (3, 0),
    "summary.failure_rate": (0.0, 0.5, 1.0),
    "summary.seed": (0, 7),
    "summary.keep_tokens": (0, 10_000),
    "summary.keep_percent": (0, 30),
    "summary.keep_human_tokens": (0, 2_000),
    "summary.carry_tokens": (0, 500),
    "summary.reread_tokens": ("calibrated", 0, 30_000),
    "summary.seconds": ("calibrated", 5),
    "restore.files": (5, 0),
    "restore.file_tokens": (5_000, 200),
    "restore.oversize": ("skip", "cut"),
    "restore.budget_tokens": (50_000, 1_000),
    "restore.lru_entries": (100, 1),
    "restore.lru_megabytes": (25, 0),
    "restore.skill_tokens": (5_000, 100),
    "restore.skill_budget_tokens": (25_000, 100),
    "restore.hook_tokens": (0, 2_000),
    "restore.other_tokens": ("calibrated", 0),
    "manual.at": ((), ("2", "9", "msg_s1_14")),
    "manual.percent": ("none", 30),
    "manual.direction": ("all", "up_to", "from"),
    "manual.point_percent": (50, 1, 99),
    "idle.min_tokens": (200_000, 0, 50_000),
    "idle.minutes": (54, 5),
    "truncate.target_percent": (100, 40),
    "cache.ttl": ("recorded", "5m", "1h"),
    "cache.subagent_ttl": ("recorded", "5m", "1h"),
}
VALUES |= {key: (False, True) for key, each in SETTINGS.items() if isinstance(each.default, bool)}


def random_policy(chance):
    """Half of the settings keep their defaults."""
    stated = (key for key in SETTINGS if key.endswith(".enabled") or chance.random() < 0.5)
    return Policy("random", {key: chance.choice(VALUES[key]) for key in stated})


def random_session(chance, name="s1", *, rewinds=True, compacts=True, length=45):
    session = Session(name, model=chance.choice(MODELS), ttl=chance.choice(("5m", "1h")))
    session.shared_prefix = session.cached = chance.choice((0, 12_000))
    _act(session.listing(1_000).human(), chance, length, rewinds, compacts)
    if chance.random() < 0.5:
        _act(session.subagent(f"{name}a", prefix=9_000).human(), chance, length // 2, False, False)
    return session


def _act(session, chance, length, rewinds, compacts):
    marks = []
    for _ in range(length):
        roll, size = chance.randrange(100), chance.choice((1, 300, 2_000, 4_000, 7_000, 16_000))
        if roll < 40:
            session.read(f"/app/{chance.randrange(9)}.py", size)
        elif roll < 60:
            session.tool(chance.choice(("Bash", "Agent")), size)
        elif roll < 63:
            session.skill(f"skill{roll}", 1_500)
        elif roll < 66:
            session.model = chance.choice(MODELS)
        elif roll < 69:
            session.cached = chance.randrange(session.context)
        elif roll < 75 and compacts and session.context > 50_000:
            session.compact(chance.choice(("auto", "manual"))).reads(1)
            marks.clear()
        elif roll < 79 and compacts and session.context > 50_000:
            session.clear(chance.choice((3_000, 20_000)), logged=roll % 2).reads(1)
        elif roll < 84 and rewinds and marks:
            session.rewind(chance.choice(marks)).human().reads(1)
        else:
            marks.append(session.reply(thinking=chance.choice((0, 900))).mark())
            session.pause(chance.choice((1, 7, 70))).human(chance.choice((20, 1_500)))
    session.reply()


chances = st.randoms(use_true_random=True)
