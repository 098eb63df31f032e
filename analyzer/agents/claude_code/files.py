"""Where Claude Code's settings files lie."""

import os
import sys
from pathlib import Path

from analyzer.agents.locations import Location, Scope, main_checkout, repository_root

_SHARED, _LOCAL = ".claude/settings.json", ".claude/settings.local.json"
_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}


def settings_files(own: Path) -> list[Location]:
    """From a subfolder, the client reads the root's local file but not its shared one."""
    here, root = Path.cwd(), repository_root()
    if root is None or root == Path.home() or sys.platform == "win32":
        root = checkout = here
    else:
        checkout = main_checkout(root)
    elsewhere = "" if root == here else f"in sessions started in {root}"
    return [
        Location(own, Scope.USER),
        Location(root / _SHARED, Scope.PROJECT, elsewhere),
        *(
            Location(each, Scope.PROJECT)
            for each in (here / _SHARED, here / _LOCAL, checkout / _LOCAL)
        ),
    ]


def managed_files() -> list[Path]:
    usual = _MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code")
    folder = Path(os.environ.get("ANALYZE_MANAGED_SETTINGS_DIR") or usual).expanduser()
    drop_ins = (folder / "managed-settings.d").glob("[!.]*.json")
    return [folder / "managed-settings.json", *sorted(each for each in drop_ins if each.is_file())]
