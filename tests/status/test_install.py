import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from analyzer.apply import changes, status_line
from tests.status.clients import own_settings, sent
from tests.support import analyze, environment, refusal

THEIRS = {"type": "command", "command": """echo "it's" '$HOME' | cat""", "padding": 2}


def status(flag):
    return analyze("status", flag, "--yes").stderr


def content():
    return json.loads(own_settings().read_text())


@pytest.mark.parametrize(
    "before", [None, "", '\ufeff{\r\n\t"model": "opus"\r\n}', json.dumps({"statusLine": THEIRS})]
)
def test_uninstalling_restores_the_file_exactly(before):
    if before is not None:
        own_settings().write_bytes(before.encode())
    assert "not installed" in status("--uninstall")
    assert "Add --yes" in refusal("status", "--install")
    assert "analyzer status" in status("--install")
    assert "already" in status("--install")
    assert "analyzer status" in status("--uninstall")
    assert (own_settings().read_bytes().decode() if own_settings().exists() else None) == before


@pytest.mark.skipif(sys.platform == "win32", reason="the commands are a POSIX shell's")
def test_the_installed_command_shows_both_lines_whatever_the_project_holds():
    own_settings().write_text(json.dumps({"statusLine": THEIRS}))
    Path("analyzer.py").write_text("raise SystemExit(1)")
    status("--install")
    entry, given = content()["statusLine"], json.dumps(sent()).encode()
    printed = subprocess.check_output(entry["command"], shell=True, input=given, env=environment())
    assert printed.decode().startswith("it's $HOME · 242K of 367K")
    assert entry["padding"] == 2


def test_a_moved_program_replaces_itself_and_later_edits_stay(monkeypatch):
    own_settings().write_text(json.dumps({"statusLine": THEIRS}))
    status("--install")
    monkeypatch.setattr(sys, "argv", ["/new place/analyze"])
    status("--install")
    words = shlex.split(content()["statusLine"]["command"])
    assert words[1:] == ["status", "--beside", THEIRS["command"]]
    own_settings().write_text(json.dumps(content() | {"model": "opus"}))
    status("--uninstall")
    assert content() == {"statusLine": THEIRS, "model": "opus"}


def test_it_can_be_taken_out_with_no_record():
    own_settings().write_text('{"statusLine": {"type": "command", "command": "analyze status"}}')
    status("--uninstall")
    assert content() == {}


def test_tune_neither_judges_nor_undoes_it():
    window = {("autoCompactWindow",): 200_000}
    changes.apply([changes.prepare("claude-code", own_settings(), window, {}, {}, 0.1)], 1)
    status("--install")
    assert [each.time_ms for each in changes.applied()] == [1]
    analyze("tune", "--undo")
    assert list(content()) == [status_line.KEY]
    assert "no applied change" in refusal("tune", "--undo")


def test_a_projects_own_line_is_named():
    Path(".claude").mkdir()
    Path(".claude/settings.local.json").write_text(json.dumps({"statusLine": THEIRS}))
    assert "settings.local.json has a status line too" in status("--install")
