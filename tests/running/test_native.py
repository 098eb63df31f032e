"""Compiled code must mean what Python means. The engine itself is in test_invariants.py."""

import importlib.util
import random
import re
import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from analyzer.engine.primitives import copy_record
from analyzer.running.native.functions import translate
from analyzer.running.native.machine import Kernel, machine_code
from analyzer.running.tables import blank_table, to_records
from tests.running import programs

LARGEST = 2**63 - 1
SMALLEST = -LARGEST - 1


@dataclass
class Cell:
    flag: bool
    number: int


def records(cells: Sequence[Sequence[Cell]]) -> None:
    cells[0][1].number, cells[0][1].flag = 7, True
    copy_record(cells[1], 2, cells[0], 1)
    cells[1][2].number += cells[1][2].flag + len(cells[0])


def extremes(given: Sequence[int], out: list[int], flags: list[bool]) -> None:
    a, b, case = given[0], given[1], given[2]
    if case == 0:
        out[0] = a * b
    elif case == 1:
        out[0] = a // b
    elif case == 2:
        out[0] = a % b
    elif case == 3:
        out[0] = a + b
    elif case == 4:
        for _ in range(a, LARGEST, b):
            out[0] += 1
    elif case == 5:
        out[0] = len(given[a:b])
    elif case == 6:
        out[0] = given[a]
    else:
        flags[0] = a


@cache
def kernel(function):
    return Kernel(function, machine_code(function))


def module_of(source):
    Path("made.py").write_text(source)
    spec = importlib.util.spec_from_file_location("made", "made.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def failure_of(function, *arguments):
    """The kind of error and the function that raised it, if any did."""
    try:
        function(*arguments)
    except (IndexError, ZeroDivisionError, ValueError) as error:
        innermost = traceback.extract_tb(error.__traceback__)[-1].name
        return type(error), getattr(error, "function", f"made.{innermost}")
    return None


def test_generated_programs_give_what_python_gives_and_fail_as_it_does():
    chance, functions, ends = random.Random(0), 40, Counter()
    made = module_of(programs.module(chance, functions))
    for number in [*range(functions)] * 40:
        numbers = [[number], [chance.randint(-12, 12) for _ in range(4)], [0, 1, 2, 3]]
        tables, cells = list(map(np.array, numbers)), blank_table(made.Cell, 2)
        expected = to_records(made.Cell, cells)
        failure = failure_of(made.main, *numbers, expected)
        assert failure_of(kernel(made.main), *tables, cells) == failure
        assert [each.tolist() for each in tables] == numbers
        assert to_records(made.Cell, cells) == expected
        ends[failure and failure[0]] += 1
    assert len(ends) == 4
    assert ends[None] > ends.total() / 2


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((2**31, 2**31, 0), 2**62),
        ((2**32, 2**31, 0), OverflowError),
        ((SMALLEST, -1, 1), OverflowError),
        ((SMALLEST, -1, 2), 0),
        ((LARGEST, 1, 3), SMALLEST),
        ((LARGEST - 5, 4, 4), 2),
        ((-5, 2, 5), 2),
        ((SMALLEST, LARGEST, 5), 3),
        ((SMALLEST, 0, 6), IndexError),
        ((LARGEST, 0, 6), IndexError),
        ((2, 0, 7), OverflowError),
    ],
)
def test_at_the_limits_only_a_sum_wraps(given, expected):
    tables = np.array(given), np.zeros(1, np.int64), np.zeros(1, bool)
    if isinstance(expected, int):
        kernel(extremes)(*tables)
        assert tables[1][0] == expected
    else:
        with pytest.raises(expected, match=r"test_native\.extremes"):
            kernel(extremes)(*tables)


def test_records_are_rows_of_a_table():
    table = blank_table(Cell, (2, 3))
    expected = [to_records(Cell, row) for row in table]
    records(expected)
    kernel(records)(table)
    assert [to_records(Cell, row) for row in table] == expected
    assert expected[1][2] == Cell(True, 11)


@pytest.mark.parametrize("shape", [(2, 2), (1, 3), (0, 0)])
def test_rows_and_columns_are_both_checked(shape):
    with pytest.raises(IndexError):
        kernel(records)(blank_table(Cell, shape))


@pytest.mark.parametrize("table", [np.zeros(8, np.int32), np.zeros(16, np.int64)[::2]])
def test_a_table_of_another_form_is_refused(table):
    with pytest.raises(TypeError, match="no contiguous table"):
        kernel(extremes)(np.zeros(3, np.int64), table, np.zeros(1, bool))


HELPERS = """
from typing import NamedTuple
from analyzer.engine.primitives import copy_record

class Pair(NamedTuple):
    one: int
    other: int

@jitable
def double(number: int = 1) -> int:
    return 2 * number

@jitable
def unhinted(number) -> int:
    return 1

@jitable
def pair() -> Pair:
    made = Pair(1, 2)
    return made

@jitable
"""


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("return len([1, 2])", "[1, 2]"),
        ("return min(given)", "min(given)"),
        ("return max(given, given)", "`given` as int"),
        ("return int(given)", "`given` as int"),
        ("return bool(given)", "`given` as int"),
        ("return given or 1", "`given` as int"),
        ("return given", "`given` as int"),
        ("return len(1)", "`1` as a table"),
        ("return 1 << 2", "1 << 2"),
        ("return 1 / 2", "1 / 2"),
        (f"return {2**63}", str(2**63)),
        ("return", "`return`"),
        ("if given[0]:\n        return 1", "`return` is missing"),
        ("for a in range(3):\n        return a", "`return` is missing"),
        ("return 1\n    yield", "never reached"),
        ("if given[0]:\n        a = 1\n    return a", "`a`, which is not a variable assigned"),
        ("for a in range(given[0]):\n        pass\n    return a", "`a`, which is not"),
        ("a += 1\n    return 1", "`a`, which is not"),
        ("a, b = given\n    return a", "`given` as tuple"),
        ("a = 1\n    a = given\n    return 1", "`a` as the target"),
        ("return len(out[0:2])", "out[0:2]"),
        ("given[0] = 1\n    return 1", "`given[0]` as the target"),
        ("cells[0] = 1\n    return 1", "`cells[0]` as the target"),
        ("return cells[0].size", "cells[0].size"),
        ("copy_record(cells, 0, out, 0)\n    return 1", "copy_record"),
        ("return double(given)", "`given` as int"),
        ("return double()", "double()"),
        ("return unhinted(1)", "need a type hint"),
        ("return tried(given, out, cells)", "recursion"),
        ("return pair().one", "return made"),
        ("a = Pair(1, 2)\n    a.one = 3\n    return 1", "`a.one` as the target"),
        ("a = Pair(1, 2)\n    b = a\n    return 1", "a second name"),
        ("range = 1\n    for a in range(3):\n        pass\n    return 1", "for a in range(3)"),
    ],
)
def test_what_could_mean_something_else_is_refused_by_name(body, named):
    source = f"{programs.HEADER}{HELPERS}def tried({programs.PARAMETERS}) -> int:\n    {body}\n"
    with pytest.raises(NotImplementedError, match=rf"made\.\w+: .*{re.escape(named)}"):
        translate(module_of(source).tried)
