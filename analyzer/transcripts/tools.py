"""What tool calls mean, across agents that name the same tools differently."""

import posixpath
import re
import unicodedata
from typing import Any

from analyzer.transcripts.records import Use

PATH_CHARS = 1_000

_CLAUDE_CODE_NAMES = {
    "read": "Read",
    "read_file": "Read",
    "view_image": "Read",
    "write": "Write",
    "write_file": "Write",
    "edit": "Edit",
    "edit_file": "Edit",
    "apply_patch": "Edit",
    "bash": "Bash",
    "shell": "Bash",
    "shell_command": "Bash",
    "local_shell": "Bash",
    "exec": "Bash",
    "exec_command": "Bash",
    "write_stdin": "Bash",
    "run_shell_command": "Bash",
    "replace": "Edit",
    "read_many_files": "Read",
    "grep": "Grep",
    "grep_search": "Grep",
    "search_file_content": "Grep",
    "glob": "Glob",
    "list": "Glob",
    "list_directory": "Glob",
    "google_web_search": "WebSearch",
    "websearch": "WebSearch",
    "webfetch": "WebFetch",
    "grep_files": "Grep",
    "find": "Glob",
    "ls": "Glob",
    "list_dir": "Glob",
    "web_search": "WebSearch",
    "web_fetch": "WebFetch",
}
_FILE_USES: dict[str, Use] = {"Read": "read", "Write": "write", "Edit": "edit"}
_SHOWN_FILE = re.compile(r"""cat +(["']?)([\w./~][\w./~@+-]*)\1""")
_SKILL_NAME = re.compile(r"[A-Za-z0-9_:./-]{1,100}")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update) File: (.+)$", re.MULTILINE)


def claude_code_name(tool: str) -> str:
    """The Claude Code tool that does the same job, so that one list of tools serves all agents."""
    return _CLAUDE_CODE_NAMES.get(tool.lower(), tool)


def describe_call(tool: str, arguments: Any, folder: str) -> tuple[Use, str, int]:
    """A call's use, the file that it touches, and that file's length where the call shows it."""

    def argument(*names: str) -> str:
        values = (arguments.get(name) for name in names) if isinstance(arguments, dict) else ()
        return next((value for value in values if isinstance(value, str)), "")

    if tool == "ExitPlanMode":
        return "plan", "", len(argument("plan"))
    if tool == "Skill":
        name = _SKILL_NAME.match(argument("skill", "command").strip())  # arguments may follow
        return "skill", f"skill:{name[0] if name else ''}", 0
    if claude_code_name(tool) in ("Bash", "PowerShell"):
        shown = _SHOWN_FILE.fullmatch(argument("command", "cmd").strip())
        return "shell", _normalised(shown[2], folder) if shown else "", 0
    # These edit a file, but no list that names Edit means them.
    use = (
        "edit"
        if tool.lower() in ("multiedit", "notebookedit")
        else _FILE_USES.get(claude_code_name(tool))
    )
    if use is None:
        return "", "", 0
    path = argument("file_path", "filePath", "absolute_path", "path", "notebook_path")
    if isinstance(arguments, str) and (patched := _PATCHED_FILE.search(arguments)):
        path = patched[1]
    if not path:
        return "", "", 0
    return use, _normalised(path, folder), len(argument("content"))


def _normalised(path: str, folder: str) -> str:
    path = path[:PATH_CHARS].replace("\\", "/")
    if path[1:2] != ":":
        path = posixpath.join(folder.replace("\\", "/"), path)
    return unicodedata.normalize("NFC", with_plain_drive(posixpath.normpath(path)))


def with_plain_drive(path: str) -> str:
    """Windows programs spell one drive both as `c:` and as `C:`."""
    return path[0].upper() + path[1:] if path[1:2] == ":" else path
