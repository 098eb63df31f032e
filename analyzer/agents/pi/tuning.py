"""What a pi user can really set: how far below a model's window it compacts, and cache warming."""

from collections.abc import Mapping

from analyzer.agents.locations import own_and_project
from analyzer.agents.pi.settings import WARMING_MODES
from analyzer.agents.tunable import Content, Edits, Knob, ModelInUse, Tunable

RESERVE = "reserveTokens"
USUAL_RESERVE = 16_384


def _window_edits(content: Content, windows: Mapping[ModelInUse, int], common: int) -> Edits:
    """Sets the reserve by model, since one for all could exceed a smaller model's whole window."""
    return {
        ("compaction", "modelOverrides", f"{model.provider}/{model.id}", RESERVE): max(
            USUAL_RESERVE, model.window - trigger
        )
        for model, trigger in windows.items()
    }


def _warming(content: Content) -> list[Edits]:
    return [{("cacheWarming",): mode} for mode in WARMING_MODES]


TUNABLE = Tunable(
    files=lambda own: own_and_project(own, ".pi/settings.json"),
    window_entries=(f"compaction.modelOverrides.*.{RESERVE}",),
    window_name="trigger",
    windows=(1_000_000, 800_000, 600_000, 400_000, 300_000, *range(260_000, 59_999, -20_000)),
    headroom=0,
    window_edits=_window_edits,
    by_model=lambda content: True,
    knobs=(Knob(("keep_alive.enabled", "keep_alive.minutes"), _warming),),
    feature=lambda key: "modelOverrides" if key[0] == "compaction" else key[-1],
)
