"""A file as people really save it gives the same result as a clean one."""

import gzip
import json
import re
from pathlib import Path

import pytest

from analyzer.agents.readers import READERS
from analyzer.transcripts.lines import zstd
from analyzer.transcripts.reading import read_transcript
from tests.support import analyze_json, refusal, usage_of
from tests.synthetic import agents
from tests.synthetic.builder import write_rows


def text_of(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


def in_zone(hour, zone):
    return lambda rows: re.sub(r'T10(:[\d:.]+)Z"', rf'{hour}\1{zone}"', text_of(rows)).encode()


RESAVED = {
    "spacing": lambda rows: text_of(rows, separators=(" , ", " :\t")).encode(),
    "key order": lambda rows: text_of(rows, sort_keys=True).encode(),
    "unescaped": lambda rows: text_of(rows, ensure_ascii=False).encode(),
    "crlf": lambda rows: text_of(rows).replace("\n", "\r\n").encode(),
    "cr": lambda rows: text_of(rows).replace("\n", "\r").encode(),
    "blank lines": lambda rows: ("\n" + text_of(rows).replace("\n", "\n \n")).encode(),
    "no last newline": lambda rows: text_of(rows).rstrip().encode(),
    "bom": lambda rows: text_of(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: text_of(rows, ensure_ascii=False).encode("utf-16"),
    "gzip": lambda rows: gzip.compress(text_of(rows).encode()),
    "zstandard": lambda rows: zstd.compress(text_of(rows).encode()),
    "offset": in_zone("T12", "+02:00"),
    "short offset": in_zone("T05", "-0500"),
    "named zone": in_zone(" 10", " UTC"),
    "lower-case z": in_zone("t10", "z"),
    "no zone": in_zone("T10", ""),
}


@pytest.mark.parametrize("make", agents.FORMATS)
@pytest.mark.parametrize("how", RESAVED)
def test_reads_the_same(make, how):
    clean = read_transcript(write_rows("clean.jsonl", make()), "s", READERS)
    Path("resaved.jsonl").write_bytes(RESAVED[how](make()))
    assert read_transcript(Path("resaved.jsonl"), "s", READERS) == clean
    assert clean.threads


@pytest.mark.parametrize("name", ["A.JSONL", "сеанс 会話.ndjson", "a.Jsonl.GZ", "a.jsonl.zst"])
def test_is_found_in_a_folder_under_any_such_name(name):
    how = {"GZ": "gzip", "zst": "zstandard"}.get(name.rpartition(".")[2], "bom")
    Path(name).write_bytes(RESAVED[how](agents.codex()))
    assert usage_of(analyze_json("replay", ".")["recorded"]) == agents.FORMATS[agents.codex]


@pytest.mark.parametrize("how", ["crlf", "gzip"])
def test_standard_input(how):
    found = analyze_json("replay", "-", stdin=RESAVED[how](agents.pi()))
    assert usage_of(found["recorded"]) == agents.FORMATS[agents.pi]


@pytest.mark.parametrize("text", [json.dumps(agents.pi()), text_of(agents.pi(), indent=2)])
def test_an_array_or_indented_json_is_named_as_the_cause(text):
    Path("log.jsonl").write_text(text)
    assert "one object on each line" in refusal("replay", "log.jsonl")
