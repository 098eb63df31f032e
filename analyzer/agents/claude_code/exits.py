"""How long the client sat idle before it was closed, which decides whether it could compact.

It writes `cost-state` as it exits, with no timestamp but with the time for which it has been open.
A resumed session goes on counting from there, under the same start time.
"""

from analyzer.transcripts.builder import ThreadBuilder


class Exits:
    def __init__(self) -> None:
        self._start_ms: int | None = None
        self._counted_ms = self._requests = 0  # at the last exit

    def note(self, builder: ThreadBuilder, start_ms: int | None, total_ms: int | None) -> None:
        """Any wait for the first prompt counts as idle too, since the two cannot be told apart."""
        if total_ms is None:
            return
        open_ms = total_ms - (self._counted_ms if start_ms == self._start_ms else 0)
        requests = builder.thread.requests[self._requests :]
        if requests and (first := requests[0].started_ms) and (last := requests[-1].ended_ms):
            builder.upcoming.open_ms = max(0, open_ms - max(0, last - first))
        self._start_ms, self._counted_ms = start_ms, total_ms
        self._requests = len(builder.thread.requests)
