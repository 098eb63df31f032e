"""All that follows from the list of layers: their facts, their records and their dispatch."""

import linecache
from collections.abc import Callable
from dataclasses import make_dataclass
from importlib import import_module
from typing import Any

from analyzer.engine.layer import Layer
from analyzer.engine.layers import ORDER
from analyzer.engine.primitives import inlined
from analyzer.engine.records import Step
from analyzer.engine.rules import Rules
from analyzer.engine.state import Context, Run

_MODULES = {name: import_module(f"analyzer.engine.layers.{name}") for name in ORDER}
LAYERS: dict[str, Layer] = {name: module.LAYER for name, module in _MODULES.items()}


def _extended(base: type, part: str) -> Any:
    parts = [(name, getattr(each, part)) for name, each in _MODULES.items() if hasattr(each, part)]
    return make_dataclass(base.__name__, parts, bases=(base,), slots=True)


AllRules, WholeContext = _extended(Rules, "Settings"), _extended(Context, "State")
EXTENDED: dict[Any, Any] = {Rules: AllRules, Context: WholeContext}


def _dispatch(name: str, *phases: str) -> Callable[[Run, Step], None]:
    """Written out as source, since compiled code cannot loop over functions."""
    lines = [f"def {name}(run: Run, step: Step) -> None:"]
    for layer in (each for each in ORDER if LAYERS[each].acts in phases):
        arguments = f"(run, step, run.rules.{layer})"
        timely = "step.is_request and " if LAYERS[layer].acts == "before" else ""
        lines.append(f"    if run.rules.{layer}.enabled and {timely}{layer}.due{arguments}:")
        lines.append(f"        {layer}.apply{arguments}")
    scope: dict[str, Any] = {"__name__": __name__, "Run": Run, "Step": Step, **_MODULES}
    source, file = "\n".join(lines) + "\n", f"<{name}>"
    linecache.cache[file] = len(source), None, source.splitlines(True), file  # for `inspect`
    exec(compile(source, file, "exec"), scope)
    function: Callable[[Run, Step], None] = inlined(scope[name])
    return function


before_request = _dispatch("before_request", "before", "before and at the end")
after_request = _dispatch("after_request", "after")
