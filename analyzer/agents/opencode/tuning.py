"""What an OpenCode user can really set: each model's limits."""

from collections.abc import Mapping

from analyzer.agents.opencode.files import settings_files
from analyzer.agents.opencode.settings import INPUT_RESERVE, OUTPUT_RESERVE
from analyzer.agents.tunable import Content, Edits, ModelInUse, Tunable, look_up


def _window_edits(content: Content, windows: Mapping[ModelInUse, int], is_all: bool) -> Edits:
    edits: Edits = {}
    for model, window in windows.items():
        limit = ("provider", model.provider, "models", model.id, "limit")
        sizes = {
            "context": min(window, model.window),
            # It takes no limit without this.
            "output": look_up(content, (*limit, "output")) or OUTPUT_RESERVE,
        }
        if model.name.startswith("gpt") or look_up(content, (*limit, "input")):
            sizes["input"] = sizes["context"] - OUTPUT_RESERVE + INPUT_RESERVE
        edits |= {(*limit, name): size for name, size in sizes.items()}
    return edits


TUNABLE = Tunable(
    files=settings_files,
    window_entries=("provider*.models.*.limit.*",),
    window_name="context limit",
    windows=(800_000, 600_000, 400_000, 300_000, *range(260_000, 99_999, -20_000)),
    headroom=OUTPUT_RESERVE,
    window_edits=_window_edits,
    by_model=lambda content: True,
)
