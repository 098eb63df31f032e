"""Translates the engine's functions into one LLVM module, by their type hints."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, get_args

from llvmlite import ir

from analyzer.engine.primitives import ENGINE_FUNCTIONS
from analyzer.running.native.expressions import Expressions
from analyzer.running.native.memory import (
    ADDRESS,
    TABLE,
    WORD,
    Memory,
    Place,
    Value,
    hints,
    is_table,
    llvm_type,
)

ENTRY = "enter"


def translate(function: Any) -> str:
    """With all that it calls. `ENTRY` takes the address of its tables, one after another."""
    module, declarations = ir.Module(), dict[Any, ir.Function]()

    def declared(callee: Any) -> ir.Function:
        if callee not in declarations:
            *takes, gives = map(llvm_type, hints(callee).values())
            name = module.get_unique_name(f"{callee.__module__}.{callee.__name__}")
            own = declarations[callee] = ir.Function(module, ir.FunctionType(gives, takes), name)
            own.linkage = "internal"
            own.attributes.add("alwaysinline" if ENGINE_FUNCTIONS.get(callee) else "noinline")
            _Body(callee, own, declared).translate()
        return declarations[callee]

    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [ADDRESS]), ENTRY)
    memory, numbers = _begin(entry), count()

    def argument(kind: Any) -> Value:
        if not is_table(kind):
            return memory.group(kind, list(map(argument, hints(kind).values())))
        address = memory.builder.gep(entry.args[0], [WORD(next(numbers))], source_etype=TABLE)
        return memory.read(Place(kind, address, "argument"))

    *kinds, _ = hints(function).values()
    memory.builder.call(declared(function), [argument(kind).code for kind in kinds])
    memory.builder.ret_void()
    return str(module)


def _begin(function: ir.Function) -> Memory:
    """The first block is kept for variables."""
    first, second = function.append_basic_block(), function.append_basic_block()
    ir.IRBuilder(first).branch(second)
    return Memory(ir.IRBuilder(second))


class _Body:
    def __init__(self, source: Any, target: ir.Function, declared: Callable[[Any], Any]) -> None:
        self.source, self.target, self.memory = source, target, _begin(target)
        self.builder = self.memory.builder
        self.expressions = Expressions(source, self.memory, declared)
        self.loops: list[tuple[ir.Block, ir.Block]] = []  # where `continue` and `break` go

    def translate(self) -> None:
        definition: Any = ast.parse(textwrap.dedent(inspect.getsource(self.source))).body[0]
        kinds = hints(self.source)
        for name, code in zip(kinds, self.target.args, strict=False):
            self._assign(ast.Name(name), Value(int if kinds[name] is bool else kinds[name], code))
        self._block(definition.body)
        if not self.builder.block.is_terminated:
            self.builder.ret_void() if kinds["return"] is type(None) else self.builder.unreachable()

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        builder, expressions = self.builder, self.expressions
        match node:
            case ast.Pass() | ast.Expr(ast.Constant(str())):
                pass
            case ast.Expr(call):
                expressions.value(call)
            case ast.Assign([ast.Tuple(targets)], source):
                for target, value in zip(targets, list(self._parts(source)), strict=True):
                    self._assign(target, value)
            case ast.Assign(targets, source):
                value = expressions.value(source)
                for target in targets:
                    self._assign(target, value)
            case ast.AnnAssign(target, _, ast.expr() as source):
                self._assign(target, expressions.value(source))
            case ast.AugAssign(target, _, source):
                place = self._place(target, int)
                before = self.memory.read(place).code
                self.memory.write(
                    place, expressions.combined(node, before, expressions.number(source))
                )
            case ast.If(test, yes, no):
                with builder.if_else(expressions.truth(expressions.number(test))) as branches:
                    for branch, statements in zip(branches, (yes, no), strict=True):
                        with branch:
                            self._block(statements)
            case ast.While(test, body, []):
                self._loop(
                    lambda: expressions.truth(expressions.number(test)), lambda: self._block(body)
                )
            case ast.For(target, ast.Call(ast.Name("range"), bounds), body, []):
                self._count(target, list(map(expressions.number, bounds)), body)
            case ast.Continue() | ast.Break():
                builder.branch(self.loops[-1][isinstance(node, ast.Break)])
            case ast.Return(None):
                builder.ret_void()
            case ast.Return(ast.Tuple() as source):
                parts = [each.code for each in self._parts(source)]
                builder.ret(self.memory.packed(hints(self.source)["return"], parts).code)
            case ast.Return(ast.expr() as source):
                builder.ret(expressions.value(source).code)
            case _:
                raise expressions.refusal(node)

    def _parts(self, node: ast.expr) -> Iterator[Value]:
        if isinstance(node, ast.Tuple):
            yield from map(self.expressions.value, node.elts)
            return
        whole = self.expressions.value(node)
        for number, kind in enumerate(get_args(whole.kind)):
            yield Value(
                int if kind is bool else kind, self.builder.extract_value(whole.code, number)
            )

    def _place(self, node: ast.expr, kind: Any) -> Place:
        """To hold a value of `kind`. A variable keeps the kind that it is first given."""
        expressions, memory = self.expressions, self.memory
        match node:
            case ast.Name(name):
                if name not in expressions.variables:
                    expressions.variables[name] = self._variable(kind)
                if expressions.variables[name].kind == kind:
                    return expressions.variables[name]
            case ast.Attribute(owner, name) if kind is int:
                return memory.field(expressions.value(owner), name)
            case ast.Subscript(table, index) if kind is int:
                return memory.cell(expressions.value(table), expressions.number(index))
        raise expressions.refusal(node)

    def _variable(self, kind: Any) -> Place:
        return Place(kind, self.memory.reserve(llvm_type(kind)), "variable")

    def _assign(self, target: ast.expr, value: Value) -> None:
        self.memory.write(self._place(target, value.kind), value)

    def _loop(self, test: Callable[[], Any], body: Callable[[], None]) -> None:
        builder = self.builder
        start, inside, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(start)
        builder.position_at_end(start)
        builder.cbranch(test(), inside, after)
        builder.position_at_end(inside)
        self.loops.append((start, after))
        body()
        self.loops.pop()
        if not builder.block.is_terminated:
            builder.branch(start)
        builder.position_at_end(after)

    def _count(self, target: ast.expr, bounds: list[Any], body: list[ast.stmt]) -> None:
        builder, memory, counter = self.builder, self.memory, self._variable(int)
        start, end, step = [*[WORD(0)] * (len(bounds) == 1), *bounds, WORD(1)][:3]
        memory.write(counter, Value(int, start))

        def goes_on() -> Any:
            below, above = (
                builder.icmp_signed(each, memory.read(counter).code, end) for each in "<>"
            )
            return builder.select(builder.icmp_signed(">", step, WORD(0)), below, above)

        def turn() -> None:
            now = memory.read(counter)
            memory.write(counter, Value(int, builder.add(now.code, step)))
            self._assign(target, now)
            self._block(body)

        self._loop(goes_on, turn)
