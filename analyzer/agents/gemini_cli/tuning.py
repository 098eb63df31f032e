"""What a Gemini CLI user can really set: one share of the window for all models."""

from collections.abc import Mapping

from analyzer.agents.gemini_cli.settings import THRESHOLD
from analyzer.agents.locations import own_and_project
from analyzer.agents.tunable import Content, Edits, ModelInUse, Tunable


def _window_edits(content: Content, windows: Mapping[ModelInUse, int], common: int) -> Edits:
    share = max(trigger / model.window for model, trigger in windows.items())
    edits: Edits = {THRESHOLD: min(1.0, round(share, 2))}
    if isinstance(name := content.get("model"), str):  # as early versions had it
        edits["model", "name"] = name
    return edits


TUNABLE = Tunable(
    files=lambda own: own_and_project(own, ".gemini/settings.json"),
    window_entries=(".".join(THRESHOLD),),
    window_name="trigger",
    windows=(800_000, 600_000, 400_000, 300_000, 250_000, 200_000, 160_000, 130_000, 100_000),
    headroom=0,
    window_edits=_window_edits,
)
