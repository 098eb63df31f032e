"""Which settings files count, which of them wins, and which one `--apply` writes."""

import json
import os
import sys
from pathlib import Path

import pytest

from analyzer.agents import AGENTS
from analyzer.agents.in_force import in_force
from analyzer.agents.settings_file import read_settings_file
from analyzer.apply import changes
from analyzer.errors import InputError
from tests.support import analyze, refusal, steady
from tests.synthetic.other_builders import Rollout

WINDOW, LIMIT = "autoCompactWindow", "model_auto_compact_token_limit"
VARIABLE = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
ADVICE = {(WINDOW,): 200_000}
CONTEXT = ("provider", "p", "models", "m", "limit", "context")


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))
    return Path(path).absolute()


def own(agent, name, content):
    return write(AGENTS[agent].home() / name, content)


def managed(name, content):
    return write(Path(os.environ["ANALYZE_MANAGED_SETTINGS_DIR"], name), content)


def settings(agent="claude-code", team=False):
    return in_force(AGENTS[agent], None, team)


def apply(found, edits):
    change = changes.change_for(found, edits, 0.1)
    changes.apply([change], 1)
    return change


def limit_of(context):
    return {"provider": {"p": {"models": {"m": {"limit": {"context": context}}}}}}


@pytest.fixture
def root(monkeypatch, tmp_path):
    """A repository, entered at a subfolder."""
    for name in (".git", "src/deep"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "src/deep")
    return tmp_path


@pytest.mark.parametrize(
    ("agent", "name", "comments", "commas"),
    [
        ("opencode", "opencode.json", True, True),
        ("gemini-cli", "settings.json", True, False),
        ("claude-code", "settings.json", False, False),
        ("pi", "settings.json", False, False),
    ],
)
def test_each_agents_json_is_as_strict_as_that_agent(agent, name, comments, commas):
    for text, allowed in (
        ('{"é": "a//b"\n/* , */ } // end', comments),
        ('{"é": "a//b",\n}', commas),
        ('{"é": "a//b"}\n\0 junk', False),
    ):
        own(agent, name, text)
        if allowed:
            assert settings(agent).merged() == {"é": "a//b"}
        else:
            with pytest.raises(InputError, match=f"{name}:2: not valid JSON"):
                settings(agent)


@pytest.mark.parametrize(
    ("name", "text", "owner"),
    [
        ("a.json", '{"compaction": {"prune": true,},}', "opencode"),
        ("opencode.json", '{"model": "a/b", // mine\n}', "opencode"),
        ("a.json", '// mine\n{"model": {"compressionThreshold": 0.3}}', "gemini-cli"),
        (".gemini/settings.json", "{} // mine", "gemini-cli"),
    ],
)
def test_a_named_file_may_have_what_its_agent_allows(name, text, owner):
    assert list(read_settings_file(write(name, text)).contents) == [owner]


def test_a_named_file_may_not_have_what_its_agent_refuses():
    with pytest.raises(InputError, match="json:1: not valid JSON"):
        read_settings_file(write("a.json", '{"autoCompactWindow": 150000,}'))


def test_a_bad_value_in_a_named_file_is_blamed_on_that_file():
    file = read_settings_file(write("a.json", {WINDOW: "big"}))
    with pytest.raises(InputError, match=f"json:1: {WINDOW} must be"):
        in_force(AGENTS["claude-code"], file)


def test_a_broken_file_stops_only_commands_on_its_agents_logs():
    own("codex", "config.toml", "broken =")
    analyze("replay", steady(1).write(Path()), "--policy", "today")
    rollout = Rollout().human().reply().write()
    assert "config.toml is not valid TOML" in refusal("replay", rollout, "--policy", "today")


@pytest.mark.skipif(sys.platform == "win32", reason="Claude Code stays in the current folder")
def test_claude_code_reads_the_roots_local_file_but_not_its_shared_one(root):
    own("claude-code", "settings.json", {WINDOW: 150_000})
    write(root / ".claude/settings.json", {"promptCacheTtl": "5m"})
    local = write(root / ".claude/settings.local.json", {WINDOW: 500_000})
    assert settings().bearing() == {WINDOW: 500_000}
    ((_, shared),) = settings().overrides({("promptCacheTtl",): "1h"})
    assert str(shared).endswith(f"(in sessions started in {root})")
    assert apply(settings(), ADVICE).path == str(local)
    assert settings().bearing() == {WINDOW: 200_000}


@pytest.mark.skipif(sys.platform == "win32", reason="Claude Code stays in the current folder")
def test_a_worktree_has_its_main_checkouts_local_file(root):
    write(".git", f"gitdir: {root}/.git/worktrees/deep\n")
    write(root / ".claude/settings.local.json", {WINDOW: 500_000})
    assert settings().bearing() == {WINDOW: 500_000}


def test_a_variable_in_the_users_file_beats_a_projects_window():
    mine = own("claude-code", "settings.json", {"env": {VARIABLE: "900000"}})
    write(".claude/settings.json", {WINDOW: 500_000})
    assert settings().target.path == mine


def test_a_variable_in_a_weaker_file_overrides_advice():
    mine = own("claude-code", "settings.json", {"env": {"FORCE_PROMPT_CACHING_5M": "1"}})
    write(".claude/settings.json", {WINDOW: 500_000, "promptCacheTtl": "5m"})
    found = settings().overrides({("promptCacheTtl",): "1h", **ADVICE})
    assert [(key[-1], source.path) for key, source in found] == [("FORCE_PROMPT_CACHING_5M", mine)]


@pytest.mark.parametrize(("trust", "limit"), [("trusted", 80_000), ("untrusted", 150_000)])
def test_codex_reads_a_trusted_projects_files_from_the_root_down(root, trust, limit):
    trusted = f"[projects.'{root}']\ntrust_level = '{trust}'"
    own("codex", "config.toml", f"{LIMIT} = 150_000\n{trusted}")
    write(root / ".codex/config.toml", f"{LIMIT} = 90_000")
    write(root / "src/.codex/config.toml", f"{LIMIT} = 80_000")
    found = settings("codex")
    assert found.merged()[LIMIT] == found.target.content[LIMIT] == limit
    assert [each["value"] for each in found.entries() if each["wins"]] == [limit]
    assert len(found.entries()) == 3


def test_a_codex_profile_counts_only_when_it_is_named():
    own("codex", "config.toml", f"{LIMIT} = 150_000\ntool_output_token_limit = 2_000")
    own("codex", "unused.config.toml", "broken =")
    work = own("codex", "work.config.toml", f"{LIMIT} = 90_000")
    assert settings("codex").merged()[LIMIT] == 150_000
    ((_, source),) = settings("codex").overrides({(LIMIT,): 100_000})
    assert str(source) == f"{work} (with --profile work)"
    named = in_force(AGENTS["codex"], read_settings_file(work))
    assert named.merged() == {LIMIT: 90_000, "tool_output_token_limit": 2_000}
    apply(named, {(LIMIT,): 100_000})
    assert work.read_text() == f"{LIMIT} = 100000"


@pytest.mark.parametrize("name", ["opencode.jsonc", "config.json"])
def test_no_second_file_is_made_beside_opencodes_own(name):
    path = own("opencode", name, '{\n  "theme": "dark", // mine\n}\n')
    apply(settings("opencode"), {CONTEXT: 200_000})
    assert list(path.parent.iterdir()) == [path]
    assert settings("opencode").merged() == {"theme": "dark", **limit_of(200_000)}


def test_opencodes_files_in_order(root):
    mine = AGENTS["opencode"].home()
    weakest_first = (
        *(mine / "opencode.json", mine / "opencode.jsonc"),
        *(root / "opencode.json", root / "src/opencode.jsonc", root / ".opencode/opencode.json"),
    )
    for number, path in enumerate(weakest_first):
        write(path, limit_of(100_000 + number))
        found = settings("opencode")
        assert (found.target.path, found.merged()) == (path, limit_of(100_000 + number))


def test_managed_settings_win_and_lock_the_advice():
    own("claude-code", "settings.json", {WINDOW: 150_000})
    write(".claude/settings.local.json", {WINDOW: 250_000})
    managed("managed-settings.json", {WINDOW: 300_000, "promptCacheTtl": "5m"})
    managed("managed-settings.d/10-a.json", {WINDOW: 400_000})
    last = managed("managed-settings.d/20-b.json", {WINDOW: 500_000})
    for ignored in (".30.json", "40.json.bak"):
        managed(f"managed-settings.d/{ignored}", "broken")
    found = settings()
    assert found.bearing() == {WINDOW: 500_000, "promptCacheTtl": "5m"}
    winners = {each["key"]: each["source"] for each in found.entries() if each["wins"]}
    assert winners[WINDOW] == str(last)
    assert found.overrides(ADVICE)[-1][1].path == last
    assert changes.change_for(found, ADVICE, 0.1) is None
    assert changes.change_for(found, {("idleCompaction",): False}, 0.1)


def test_for_a_team_only_managed_settings_count(monkeypatch):
    own("claude-code", "settings.json", "broken")
    write(".claude/settings.json", {"promptCacheTtl": "5m"})
    monkeypatch.setenv(VARIABLE, "900000")
    policy = {"env": {"TOKEN": "s3cret"}, WINDOW: 500_000}
    original = managed("managed-settings.json", json.dumps(policy, indent=2))
    managed("managed-settings.d/a.json", {"idleCompaction": False})
    assert settings(team=True).merged() == policy | {"idleCompaction": False}
    assert "s3cret" not in apply(settings(team=True), ADVICE).diff()
    assert json.loads(Path("managed-settings.json").read_text()) == policy | {WINDOW: 200_000}
    assert json.loads(original.read_text()) == policy
    assert settings(team=True).merged()[WINDOW] == 500_000
    changes.undo()
    assert not Path("managed-settings.json").exists()


def test_a_team_on_another_agent_gets_a_file_that_no_agent_reads():
    own("codex", "config.toml", f"{LIMIT} = 150_000")
    found = settings("codex", team=True)
    assert (found.merged(), found.target.path.name) == ({}, "codex-config.toml")
