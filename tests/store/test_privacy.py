"""No conversation text reaches the store, whichever field of whichever format holds it."""

import copy
import gzip
import re
from pathlib import Path

import duckdb
import pytest

from analyzer.agents.readers import READERS
from analyzer.errors import InputError
from analyzer.transcripts.reading import read_transcript
from tests.support import analyze, steady
from tests.synthetic import agents
from tests.synthetic.builder import write_rows

CANARY = "do CANARY now"
# The store keeps these on purpose: ids, names of models, tools and versions, and paths.
KEPT = re.compile(
    r"id|uuid|.*_id|.*[a-z](Id|ID)|model|model_name|name|tool|function_name|.*version"
    r"|cwd|working_dir|directory|projectHash|path|file_path"
)


def places(value, path=()):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield (*path, key)
        if isinstance(value[key], dict | list):
            yield from places(value[key], (*path, key))


def read_with(rows, path):
    rows = holder = copy.deepcopy(rows)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = CANARY
    try:
        return repr(read_transcript(write_rows("log.jsonl", rows), "log", READERS))
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("make", agents.FORMATS)
def test_a_canary_in_any_field_is_not_kept(make):
    rows = make()
    if "role" in rows[0]:
        rows.append({"role": "user", "content": "A summary.", "compaction": "auto"})
    kinds = {tuple(key for key in path if isinstance(key, str)): path for path in places(rows)}
    tried = [path for path in kinds.values() if not KEPT.fullmatch(str(path[-1]))]
    assert len(tried) > 10
    assert [path for path in tried if "CANARY" in read_with(rows, path)] == []


@pytest.mark.parametrize("argument", ["skill", "command"])
def test_a_skills_arguments_are_not_kept(argument):
    session = steady(1)
    call = session.rows[1]["message"]["content"][-1]
    call |= {"name": "Skill", "input": {argument: f"review {CANARY}", "args": CANARY}}
    (thread,) = read_transcript(session.write(Path()), "s", READERS).threads
    assert thread.results[0].file == "skill:review"


def test_migrating_removes_the_text_that_format_1_could_hold():
    path, released = Path("old.duckdb"), Path(__file__).parent / "released/format-1.duckdb.gz"
    path.write_bytes(gzip.decompress(released.read_bytes()))
    with duckdb.connect(path) as store:
        store.execute("UPDATE results SET file = ?", [f"skill:review {CANARY}"])
        message = f"skipped a record with an unusable value: Invalid enum value '{CANARY}'"
        store.execute("INSERT INTO problems SELECT id, 1, ?, true FROM sources", [message])
    assert b"CANARY" in path.read_bytes()
    analyze("load", "--db", path)
    assert b"CANARY" not in path.read_bytes()
    assert analyze("sql", "FROM requests", "--db", path, "--csv").stdout.count("\n") == 5
