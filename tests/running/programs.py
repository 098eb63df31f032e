"""Random functions in the part of Python that the translator accepts.

Each stored number is reduced modulo a prime, so that no sum or product nears 64 bits.
"""

import textwrap

HEADER = """
from collections.abc import Sequence
from dataclasses import dataclass

from analyzer.engine.primitives import inlined, jitable


@dataclass
class Cell:
    flag: bool
    number: int
"""
PARAMETERS = "given: Sequence[int], out: list[int], cells: Sequence[Cell]"
VARIABLES = ("a", "b", "c")
FORMS = (
    *(f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "//", "%", "&", "|", "^", "and", "or")),
    *(f"({{}} {sign} {{}})" for sign in ("==", "!=", "<", "<=", ">", ">=")),
    *("({} >> ({} % 70 - 1))", "({} // ({} or -3))", "({} % ({} or -3))"),
    *("({} < {} <= {})", "({} != {} > {})", "({} and {} or {})", "({} if {} else {})"),
    *("(-{})", "(not {})", "bool({})", "int({})", "min({}, {})", "max({}, {}, {})"),
    *("given[{} % 9 - 4]", "out[{} % 8 - 4]", "cells[{} % 4 - 2].number", "cells[{} % 2].flag"),
    *("len(given[{}:{}])", "given[{} % 9 - 7:{} % 5 + 2][-1]"),
)


class Writer:
    def __init__(self, chance, callees):
        self.chance, self.callees = chance, callees

    def expression(self, depth=2):
        chance = self.chance
        if not depth or chance.random() < 0.15:
            return chance.choice((*VARIABLES * 3, "True", "False", f"({chance.randint(-9, 9)})"))
        if self.callees and chance.random() < 0.04:  # it writes, so the order of evaluation shows
            return f"{chance.choice(self.callees)}(given, out, cells)"
        return chance.choice(FORMS).format(*(self.expression(depth - 1) for _ in range(3)))

    def stored(self):
        return f"{self.expression()} % -1009 + 500"

    def block(self, depth, in_loop=False):
        lines = [self.statement(depth, in_loop) for _ in range(self.chance.randint(1, 3))]
        return textwrap.indent("\n".join(lines), "    ")

    def statement(self, depth, in_loop):
        chance, short = self.chance, lambda: self.expression(1)
        name, other = chance.sample(VARIABLES, 2)
        place = chance.choice((name, f"out[{short()} % 8 - 4]", f"cells[{short()} % 2].number"))
        exits = (f"return {self.stored()}", *("break", "continue") * 2 * in_loop)
        simple = (
            f"{place} = {self.stored()}",
            f"{place} {chance.choice(('+=', '-=', '^=', '//=', '%='))} {self.stored()}",
            f"{name}, {other} = {other}, {self.stored()}",
            f"{name} = {place} = {self.stored()}",
            f"cells[{short()} % 2].flag |= {short()} > {short()}",
            f"if {short()}:\n    {chance.choice(exits)}",
        )
        roll = chance.randrange(7) if depth else 6
        if roll == 0:
            return (
                f"if {self.expression()}:\n{self.block(depth - 1, in_loop)}\nelse:\n"
                + self.block(depth - 1, in_loop)
            )
        if roll == 1:
            bounds = ", ".join(f"{short()} % 13 - 6" for _ in range(chance.randint(1, 3)))
            return f"for {name} in range({bounds}):\n{self.block(depth - 1, True)}"
        if roll == 2:
            start = f"n{depth} = 0\nwhile n{depth} < 3 and {short()}:\n    n{depth} += 1\n"
            return start + self.block(depth - 1, True)
        return chance.choice(simple)


def module(chance, functions):
    """Its `main` calls function number `choice[0]`, and leaves what that returns there."""
    parts, main = (
        [HEADER],
        f"def main(choice: list[int], {PARAMETERS}) -> None:\n    n = choice[0]\n",
    )
    for number in range(functions):
        writer = Writer(chance, [f"f{each}" for each in range(3)] if number >= 3 else [])
        parts.append(
            f"@{chance.choice(('jitable', 'inlined'))}\ndef f{number}({PARAMETERS}) -> int:\n"
            f"    a, b, c = given[0], given[1], given[2]\n{writer.block(2)}\n{writer.block(1)}\n"
            f"    out[0] = a + 3 * b + 7 * c\n    return {writer.stored()}\n"
        )
        main += f"    if n == {number}:\n        choice[0] = f{number}(given, out, cells)\n"
    return "\n\n".join([*parts, main])
