"""Whatever is done to a valid transcript, a command answers or refuses: it never crashes."""

import copy
import json
from pathlib import Path

from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from analyzer.cli import main
from tests.synthetic import agents

ODD_VALUES = [None, True, 0, 1, -1, 49_999_999, 10**30, 1.5, "", "x", "\ud800", [], [None], {}]
COMMANDS = [["replay"], ["replay", "--policy", "recorded"], ["validate"], ["sql", "FROM sessions"]]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@st.composite
def mutants(draw):
    rows = draw(st.sampled_from(list(agents.FORMATS)))()
    chance = draw(st.randoms(use_true_random=True))
    for _ in range(draw(st.integers(1, 12))):
        every = list(places(rows))
        (holder, key), (other, other_key) = chance.choice(every), chance.choice(every)
        match chance.randrange(5):
            case 0:
                del holder[key]
            case 1:
                holder[key] = copy.deepcopy(other[other_key])
            case 2:
                rows.insert(chance.randrange(len(rows)), copy.deepcopy(chance.choice(rows)))
            case _:
                holder[key] = copy.deepcopy(chance.choice(ODD_VALUES))
    content = bytearray("".join(json.dumps(row) + "\n" for row in rows).encode())
    for _ in range(draw(st.integers(0, 2))):
        at = chance.randrange(len(content) + 1)
        content[at : at + chance.randrange(200)] = chance.randbytes(chance.randrange(4))
    return bytes(content)


@settings(max_examples=60)
@given(mutants(), st.sampled_from(COMMANDS), st.sampled_from([[], ["--json"]]))
def test_a_mutated_transcript_never_gives_a_traceback(content, command, output):
    Path("log.jsonl").write_bytes(content)
    result = CliRunner().invoke(main, [*command, "log.jsonl", *output], catch_exceptions=False)
    assert result.exit_code == 0 or (result.exit_code == 1 and "log.jsonl" in result.stderr)
