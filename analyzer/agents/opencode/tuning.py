"""What an OpenCode user can really set: each model's limits and, from version 2, cache warming."""

from collections.abc import Mapping

from analyzer.agents.behaviour import Behaviour, Client
from analyzer.agents.document import Key
from analyzer.agents.opencode import AGENT
from analyzer.agents.opencode.files import settings_files
from analyzer.agents.opencode.settings import INPUT_RESERVE, OUTPUT_RESERVE, is_version_2
from analyzer.agents.tunable import Content, Edits, Knob, ModelInUse, Tunable, look_up
from analyzer.model.thresholds import RESERVE_LIMIT, thresholds_of


def _window_edits(content: Content, windows: Mapping[ModelInUse, int], common: int) -> Edits:
    edits: Edits = {}
    for model, window in windows.items():
        revision = AGENT.table.newest(model.revision)
        behaviour = AGENT.table.of(
            Client(AGENT.name, revision, model.name, model.window, RESERVE_LIMIT, model.provider)
        )
        limit = (_table(content, model, behaviour), model.provider, "models", model.id, "limit")
        sizes = {"context": min(window, model.window)}
        if limit[0] == "provider":  # which takes no limit without this
            sizes["output"] = look_up(content, (*limit, "output")) or OUTPUT_RESERVE
        has_input = behaviour.usual.get("input_limit") or look_up(content, (*limit, "input"))
        if has_input and not is_version_2(behaviour):
            # Above the provider's own limit, prompts would be refused.
            most = thresholds_of(behaviour.values, model.window).window
            sizes["input"] = min(most, sizes["context"] - OUTPUT_RESERVE + INPUT_RESERVE)
        edits |= {(*limit, name): size for name, size in sizes.items()}
    return edits


def _table(content: Content, model: ModelInUse, behaviour: Behaviour) -> str:
    """A new entry under `providers` would hide all that the file says under `provider`."""
    old, new = (look_up(content, (each, model.provider)) for each in ("provider", "providers"))
    return "providers" if is_version_2(behaviour) and (new or not old) else "provider"


def _warming(content: Content) -> list[Edits]:
    """A table of the user's own already turns it on, and is not replaced by the defaults."""
    has_table = isinstance(content.get("warming"), Mapping)
    return [{("warming",): each} for each in ((False,) if has_table else (False, True))]


def _rivals(key: Key) -> list[Key]:
    if key[0] == "warming":
        return [key]
    return [(table, *key[1:]) for table in ("provider", "providers")]


TUNABLE = Tunable(
    files=settings_files,
    window_entries=("provider*.models.*.limit.*",),
    window_name="context limit",
    windows=(800_000, 600_000, 400_000, 300_000, *range(260_000, 99_999, -20_000)),
    headroom=OUTPUT_RESERVE,
    window_edits=_window_edits,
    by_model=lambda content: True,
    knobs=(Knob(("keep_alive.enabled",), _warming),),
    rivals=_rivals,
)
