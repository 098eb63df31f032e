"""What a Codex user can really set: one trigger for all models."""

from collections.abc import Mapping

from analyzer.agents.codex.files import settings_files
from analyzer.agents.codex.settings import LIMIT
from analyzer.agents.tunable import Content, Edits, ModelInUse, Tunable


def _window_edits(content: Content, windows: Mapping[ModelInUse, int], common: int) -> Edits:
    return {(LIMIT,): max(windows.values())}


TUNABLE = Tunable(
    files=settings_files,
    window_entries=(LIMIT,),
    window_name=LIMIT,
    windows=(800_000, 600_000, 400_000, 300_000, *range(260_000, 59_999, -20_000)),
    headroom=0,
    window_edits=_window_edits,
    upper_bounds=({("tool_output_token_limit",): 4_000},),
)
