"""`--apply` and `--undo` lose nothing of the user's: no edit, comment or ownership."""

import json
import os
import sys
from pathlib import Path

import pytest
import rapidjson
from hypothesis import given
from hypothesis import strategies as st

from analyzer.agents.tunable import edited, look_up
from analyzer.apply import changes
from analyzer.apply.editing import edit_text
from analyzer.errors import InputError

ADVICE = {("autoCompactWindow",): 200_000, ("promptCacheTtl",): "1h"}


def prepared(path, text):
    if text is not None:
        path.write_text(text)
    return changes.prepare("claude-code", path, ADVICE, {}, {}, 0.1)


@pytest.mark.parametrize("before", [None, '{"theme": "dark"}'])
def test_apply_refuses_to_overwrite_an_edit_made_meanwhile(before):
    path = Path("settings.json")
    change = prepared(path, before)
    path.write_text('{"theme": "light"}')
    with pytest.raises(InputError, match="has changed since it was read"):
        changes.apply([change], 1)
    assert path.read_text() == '{"theme": "light"}'
    assert changes.applied() == []


@pytest.mark.parametrize("before", [None, '{"autoCompactWindow": 500000}'])
def test_undo_leaves_a_value_that_the_user_changed(before):
    path = Path("settings.json")
    changes.apply([prepared(path, before)], 1)
    path.write_text(path.read_text().replace("200000", "300000"))
    told = changes.undo()
    assert json.loads(path.read_text()) == {"autoCompactWindow": 300_000}
    assert "Left autoCompactWindow, which you have changed." in told


def test_toml_that_cannot_be_edited_is_refused_by_name():
    Path("config.toml").write_bytes(b"a = 1\rb = 2\r")
    with pytest.raises(InputError, match="toml was left as it is"):
        changes.prepare("codex", Path("config.toml"), {("a",): 2}, {}, {}, 0.1)


COMMENTED = """// {"mine": 1}
{
  "theme": "dark", // why
  "compaction": {
    "auto": true /* } */
    // "prune": true,
  },
}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_and_trailing_commas_stay_through_apply_and_undo(newline):
    path = Path("opencode.json")
    path.write_bytes(COMMENTED.replace("\n", newline).encode())
    edits = {("compaction", "reserved"): 9, ("a", "b"): 1}
    changes.apply([changes.prepare("opencode", path, edits, {}, {}, 0.1)], 1)
    applied = COMMENTED.replace("true /*", "true, /*").replace(
        "true,\n  },\n", 'true,\n    "reserved": 9\n  },\n  "a": {\n    "b": 1\n  },\n'
    )
    assert path.read_bytes().decode() == applied.replace("\n", newline)
    path.write_bytes(path.read_bytes().replace(b"dark", b"light"))
    changes.undo()
    assert path.read_bytes().decode() == COMMENTED.replace("dark", "light").replace("\n", newline)


@st.composite
def commented_objects(draw, depth=2):
    def gap():
        return draw(st.sampled_from(["", " ", "\n  ", '/* note, "} */', " // note {,\n"]))

    def value():
        plain = st.sampled_from(["1", '"//,}"', '[{"a": [],},]'])
        return draw(plain | commented_objects(depth - 1) if depth else plain)

    names = draw(st.lists(st.sampled_from("abc"), unique=True))
    members = ",".join(f'{gap()}"{name}"{gap()}:{gap()}{value()}{gap()}' for name in names)
    return "{" + members + (draw(st.sampled_from(["", ","])) if names else "") + gap() + "}"


@given(
    commented_objects(),
    st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map(tuple),
    st.sampled_from([None, 7]),
)
def test_editing_commented_text_does_what_editing_its_value_does(text, key, value):
    def parsed(text):
        return rapidjson.loads(
            text, parse_mode=rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS
        )

    after = edit_text(text, {key: value}, is_toml=False)
    assert parsed(after) == edited(parsed(text), {key: value})
    if value is None or not isinstance(look_up(parsed(text), key), dict):
        assert after.count("note") == text.count("note")


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid(), reason="only root can give files away")
@pytest.mark.parametrize("exists", [True, False])
def test_root_leaves_a_file_to_its_owner(exists):
    path = Path("home/.claude/settings.json")
    owned = path if exists else Path("home")
    if exists:
        path.parent.mkdir(parents=True)
        path.touch(0o600)
    else:
        owned.mkdir()
    os.chown(owned, 1234, 5678)
    changes.apply([prepared(path, None)], 1)
    for each in (path,) if exists else (path, path.parent):
        status = each.stat()
        assert (status.st_uid, status.st_gid, status.st_mode & 0o77) == (1234, 5678, 0)
