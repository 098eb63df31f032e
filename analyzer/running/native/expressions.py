"""Translates the engine's expressions, with the meaning that they have in Python."""

import ast
import builtins
from collections.abc import Callable
from functools import partial, reduce
from types import ModuleType
from typing import Any

from llvmlite import ir

from analyzer.engine import primitives
from analyzer.running.native.memory import WORD, Memory, Place, Value, hints

_ARITHMETIC: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.RShift: "ashr",
}
_TESTS: dict[type, str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}

Later = Callable[[], Value]  # emitted only on the path that needs it


class Expressions:
    """Those of one function. `declared` gives LLVM's function for one of the engine's."""

    def __init__(self, function: Any, memory: Memory, declared: Callable[[Any], Any]) -> None:
        self.function, self.memory, self.declared = function, memory, declared
        self.builder = memory.builder
        self.variables: dict[str, Place] = {}

    def refusal(self, node: ast.AST) -> Exception:
        where = f"{self.function.__module__}.{self.function.__name__}"
        return NotImplementedError(f"{where}: the engine cannot compile `{ast.unparse(node)}`")

    def value(self, node: ast.expr) -> Value:
        memory, builder = self.memory, self.builder
        match node:
            case _ if isinstance(known := self._known(node), int):
                return Value(int, WORD(int(known)))
            case ast.Name(name) if name in self.variables:
                return memory.read(self.variables[name])
            case ast.Attribute(owner, name):
                return memory.member(self.value(owner), name)
            case ast.Subscript(table, ast.Slice(ast.expr() as start, ast.expr() as end, None)):
                return memory.part(self.value(table), self.number(start), self.number(end))
            case ast.Subscript(table, index):
                return memory.item(self.value(table), self.number(index))
            case ast.BinOp(left, _, right):
                return self.combined(node, self.number(left), self.number(right))
            case ast.UnaryOp(ast.USub(), operand):
                return Value(int, builder.neg(self.number(operand)))
            case ast.UnaryOp(ast.Not(), operand):
                return self._test("==", self.number(operand), WORD(0))
            case ast.BoolOp(operator, operands):
                parts: list[Later] = [partial(self.value, each) for each in operands]
                return self._shortened(parts, isinstance(operator, ast.And))
            case ast.Compare(left, tests, rest) if all(type(each) in _TESTS for each in tests):
                return self._chain(self.number(left), list(zip(tests, rest, strict=True)))
            case ast.IfExp(test, yes, no):
                sides = partial(self.value, yes), partial(self.value, no)
                return self._either(self.number(test), *sides)
            case ast.Call(callee, arguments, []):
                return self._call(node, self._known(callee), list(map(self.value, arguments)))
        raise self.refusal(node)

    def number(self, node: ast.expr) -> Any:
        value = self.value(node)
        if value.kind is not int:
            raise self.refusal(node)
        return value.code

    def truth(self, number: Any) -> Any:
        return self.builder.icmp_signed("!=", number, WORD(0))

    def combined(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Value:
        if isinstance(node.op, ast.FloorDiv | ast.Mod):
            return Value(int, self._divided(left, right)[isinstance(node.op, ast.Mod)])
        if type(node.op) not in _ARITHMETIC:
            raise self.refusal(node)
        return Value(int, getattr(self.builder, _ARITHMETIC[type(node.op)])(left, right))

    def _known(self, node: ast.expr) -> Any:
        """A constant, function or module that is named, or else None."""
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name) if name not in self.function.__code__.co_varnames:
                return self.function.__globals__.get(name, getattr(builtins, name, None))
            case ast.Attribute(owner, name) if isinstance(known := self._known(owner), ModuleType):
                return getattr(known, name)
        return None

    def _call(self, node: ast.Call, callee: Any, given: list[Value]) -> Value:
        memory, builder, codes = self.memory, self.builder, [each.code for each in given]
        if callee in primitives.ENGINE_FUNCTIONS:
            kind = hints(callee)["return"]
            return Value(int if kind is bool else kind, builder.call(self.declared(callee), codes))
        if callee is min or callee is max:
            return Value(int, reduce(partial(memory.extreme, "<" if callee is min else ">"), codes))
        if callee is len:
            return Value(int, memory.length(*given))
        if callee is int:
            return given[0]
        if callee is bool:
            return self._test("!=", codes[0], WORD(0))
        if callee is primitives.copy_record:
            memory.copy(memory.cell(given[0], codes[1]), memory.cell(given[2], codes[3]))
            return Value(type(None), None)
        if callee is primitives.call_out:
            target = ir.FunctionType(WORD, [WORD] * len(codes[1:])).as_pointer()
            return Value(int, builder.call(builder.inttoptr(codes[0], target), codes[1:]))
        if hasattr(callee, "_fields"):
            return memory.group(callee, given)
        raise self.refusal(node)

    def _test(self, test: str, left: Any, right: Any) -> Value:
        return Value(int, self.builder.zext(self.builder.icmp_signed(test, left, right), WORD))

    def _chain(self, left: Any, links: list[tuple[ast.cmpop, ast.expr]]) -> Value:
        (test, operand), *rest = links
        right = self.number(operand)
        holds = self._test(_TESTS[type(test)], left, right)
        return (
            self._either(holds.code, lambda: self._chain(right, rest), lambda: holds)
            if rest
            else holds
        )

    def _shortened(self, parts: list[Later], is_and: bool) -> Value:
        first = parts[0]()
        if not parts[1:]:
            return first
        sides: list[Later] = [lambda: self._shortened(parts[1:], is_and), lambda: first]
        return self._either(first.code, *(sides if is_and else sides[::-1]))

    def _either(self, number: Any, yes: Later, no: Later) -> Value:
        ends = []
        with self.builder.if_else(self.truth(number)) as branches:
            for branch, side in zip(branches, (yes, no), strict=True):
                with branch:
                    ends.append((side(), self.builder.block))
        chosen = self.builder.phi(ends[0][0].code.type)
        for value, block in ends:
            chosen.add_incoming(value.code, block)
        return Value(ends[0][0].kind, chosen)

    def _divided(self, top: Any, bottom: Any) -> tuple[Any, Any]:
        """Python rounds down, and the machine towards zero. By zero, it gives 0 and does not
        trap."""
        builder = self.builder
        usable = self.truth(bottom)
        top, bottom = builder.select(usable, top, WORD(0)), builder.select(usable, bottom, WORD(1))
        whole, rest = builder.sdiv(top, bottom), builder.srem(top, bottom)
        opposed = builder.icmp_signed("<", builder.xor(rest, bottom), WORD(0))
        over = builder.zext(builder.and_(self.truth(rest), opposed), WORD)
        return builder.sub(whole, over), builder.add(rest, builder.mul(over, bottom))
