"""The page of `analyze replay --at`."""

from collections.abc import Iterator
from typing import Any

from analyzer.experiment.workload import Workload
from analyzer.model.policy import Policy
from analyzer.questions.inspection import View
from analyzer.render import text
from analyzer.render.page import Block, Chart, Page
from analyzer.render.pages import common


def inspection_page(work: Workload, policy: Policy, view: View) -> Page:
    answer = (
        f"Under `{policy.label}`, request {view.request_number} of {text.short_name(view.thread)} "
        f"would hold {view.tokens:,} tokens; the recording has {view.recorded_tokens:,}."
    )
    amount = ("tokens", "tokens", text.count)
    share = ("share", "tokens", lambda tokens: text.percent(tokens / max(1, view.tokens)))
    layer = ("<dropped by", "layer", str)
    frames = {"visible": view.visible, "dropped": view.dropped, "dropped-files": view.dropped_files}
    blocks: list[Block] = [
        common.table_of(
            "What the model would see (simulated; the split is estimated)",
            view.visible,
            [("<kind", "kind", str), amount, share],
        ),
        common.table_of(
            "What has been dropped",
            view.dropped,
            [layer, ("<kind", "kind", str), ("items", "items", text.count), amount],
            screen_rows=15,
        ),
        common.table_of(
            "Files dropped and not restored",
            view.dropped_files,
            [
                layer,
                ("<file", "file", lambda path: path if len(path) < 56 else f"...{path[-52:]}"),
                amount,
            ],
            screen_rows=8,
        ),
        "" if view.dropped.height else "Nothing has been dropped.",
    ]

    def data() -> dict[str, Any]:
        return {"policy": common.policy_json(work, policy), "at": vars(view)}

    def charts() -> Iterator[Chart]:
        from analyzer.render.charts import bars

        yield from bars.context_kinds(view)

    return Page("context", answer, blocks, data, lambda: frames, charts)
