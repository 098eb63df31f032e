"""A setting is declared once, as a field. Checks, docs and the engine's record follow from that.

The field's type is what the engine reads; its kind says what a user may write.
"""

from dataclasses import field
from typing import Any, Literal, NamedTuple

from analyzer.model.kinds import Kind, Switch, Value, Whole

Evidence = Literal["measured", "documented", "reported", "assumed"]

TOKEN_LIMIT = 100_000_000
TOKENS = Whole(0, TOKEN_LIMIT)
COUNT, POSITIVE = Whole(0, 100_000), Whole(1, 100_000)
PERCENT = Whole(1, 100)


class Setting(NamedTuple):
    default: Value
    kind: Kind
    evidence: Evidence
    help: str
    claude_code: str = ""  # how a Claude Code user sets it, if they can
    # It says how the model or the agent behaves, which nobody can choose. It is never advised.
    assumes: bool = False


def setting(
    default: Value, kind: Kind, evidence: Evidence, help: str, user: str = "", assumes: bool = False
) -> Any:
    return field(metadata={"setting": Setting(default, kind, evidence, help, user, assumes)})


def switch(
    default: bool, evidence: Evidence, help: str, user: str = "", assumes: bool = False
) -> Any:
    return setting(default, Switch(), evidence, help, user, assumes)
