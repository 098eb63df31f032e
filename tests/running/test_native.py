"""Compiled code must mean what Python means. The engine itself is in test_invariants.py."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analyzer.engine.primitives import copy_record
from analyzer.running.native.machine import Kernel, machine_code
from analyzer.running.tables import blank_table, to_records


@dataclass
class Cell:
    flag: bool
    number: int


def arithmetic(given: Sequence[int], out: list[int]) -> None:
    a, b, c = given[0], given[1], given[2]
    if b:
        out[0], out[1] = a // b, a % b
    out[2], out[3] = (a and b) or c, not a or -b
    out[4] = (a < b <= c) + 2 * (a != b) + 4 * bool(c)
    out[5] = min(a, b, c) * max(a, b) if c > 0 else (a ^ b) >> 2 | c & 5
    a, b = b, a
    out[6] = out[7] = a - b
    out[7] *= c


def loops(given: Sequence[int], out: list[int]) -> None:
    for number in range(given[0], given[1], given[2] or 1):
        if number == 3:
            continue
        if number == 7:
            break
        out[0] += number
        for _ in range(number):
            out[1] += 1
    while out[2] < given[0]:
        out[2] += 2
        if out[2] == given[1]:
            return
    out[3] = 1


def tables(given: Sequence[int], out: list[int]) -> None:
    part = given[given[0] % 5 : given[1] % 5]
    out[0], out[-1] = len(part), given[-1]
    for index in range(len(part)):
        out[1 + index] = part[index]


def records(cells: Sequence[Sequence[Cell]]) -> None:
    cells[0][1].number, cells[0][1].flag = 7, True
    copy_record(cells[1], 2, cells[0], 1)
    cells[1][2].number += cells[1][2].flag + len(cells[0])


def allocates(out: list[int]) -> None:
    out[0] = len([1, 2])


@cache
def kernel(function):
    return Kernel(function, machine_code(function))


@pytest.mark.parametrize("function", [arithmetic, loops, tables])
@given(st.lists(st.integers(-12, 12), min_size=3, max_size=3))
def test_it_gives_what_python_gives(function, numbers):
    expected, found = [0] * 8, np.zeros(8, np.int64)
    function(numbers, expected)
    kernel(function)(np.array(numbers, np.int64), found)
    assert found.tolist() == expected


def test_records_are_rows_of_a_table():
    table = blank_table(Cell, (2, 3))
    expected = [to_records(Cell, row) for row in table]
    records(expected)
    kernel(records)(table)
    assert [to_records(Cell, row) for row in table] == expected
    assert expected[1][2] == Cell(True, 11)


@pytest.mark.parametrize("table", [np.zeros(8, np.int32), np.zeros(16, np.int64)[::2]])
def test_a_table_of_another_form_is_refused(table):
    with pytest.raises(TypeError, match="no contiguous table"):
        kernel(tables)(np.zeros(3, np.int64), table)


def test_what_cannot_be_compiled_is_named():
    with pytest.raises(NotImplementedError, match=r"allocates: .* `\[1, 2\]`"):
        machine_code(allocates)
