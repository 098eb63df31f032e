"""An edit that the user makes is never lost to `--apply` or `--undo`."""

import json
from pathlib import Path

import pytest

from analyzer.apply import changes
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
