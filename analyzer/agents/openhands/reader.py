"""OpenHands' events, as an evaluation's `output.jsonl` or a saved trajectory holds them.

A response with several calls is spread over several events. Its usage is in the event, in the
run's list of calls, or only in a running total.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import astuple, replace

from analyzer.agents.openhands.rows import Call, Event, Metrics, Observation, Run, RunningTotal
from analyzer.transcripts.builder import canonical_json
from analyzer.transcripts.chat import ChatReader, Message
from analyzer.transcripts.messages import Blocks, check_usage
from analyzer.transcripts.reader import TOKEN_LIMIT

_RESULTS = ("ObservationEvent", "AgentErrorEvent", "UserRejectObservation")
_CONDENSATIONS = ("condensation", "Condensation")


class Ledger:
    """A run's calls to models. An event that names none takes the next one that no event names."""

    def __init__(self, calls: Sequence[Call], named: set[str | None]) -> None:
        self.unclaimed, self._named = dict(enumerate(calls)), named
        self._places = {each.response_id: place for place, each in enumerate(calls)}
        self._next, self._total = 0, RunningTotal()

    def call_of(self, event: Event) -> Call | None:
        if not self._places:
            return self._gained(event.llm_metrics)
        place = self._places.get(event.response_id, -1) if event.response_id else self._next
        call = self.unclaimed.get(place)
        if call is None or (not event.response_id and call.response_id in self._named):
            return None
        self._next = place + 1
        return self.unclaimed.pop(place)

    def _gained(self, metrics: Metrics | None) -> Call | None:
        if not (metrics and (total := metrics.accumulated_token_usage)):
            return None
        pairs = zip(astuple(total), astuple(self._total), strict=True)
        counts, self._total = [(now or 0) - (before or 0) for now, before in pairs], total
        is_call = counts[0] and all(0 <= each <= TOKEN_LIMIT for each in counts)
        return Call(None, None, *counts) if is_call else None


class OpenHandsReader(ChatReader[Run]):
    name = agent = "openhands"
    row_type = Run
    document_marks = (
        ('"source"', '"action"', '"args"', '"timestamp"'),
        ('"kind"', '"SystemPromptEvent"'),
    )
    harmless = frozenset(
        {"null", "recall", "change_agent_state", "agent_state_changed", "condensation_request"}
        | {"ConversationStateUpdateEvent", "ConversationErrorEvent", "CondensationRequest"}
        | {"PauseEvent", "TokenEvent", "LLMCompletionLogEvent", "HookExecutionEvent"}
    )

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        match row.get("history") or row.get("array"):
            case [{"source": _} as event, *_]:
                return not event.keys().isdisjoint(("action", "observation", "kind"))
        return False

    def feed(self, row: Run) -> None:
        if not (parts := row.history or row.array):
            self.other_rows += 1  # a task that failed before it began
            return
        metrics = row.metrics or Metrics()
        self.begin(str(row.instance_id or self.stem))
        self.builder.thread.client_cost_usd = metrics.accumulated_cost
        self.drift.session = self.builder.thread.session
        if uncounted := sum(not each.usage().is_complete for each in metrics.token_usages):
            self.drift.note("of `token_usages` that lack a count", ["usage"], uncounted)
        events = [(each, self.drift.row) for each in self.decoded(parts, Event, "event")]
        ledger = Ledger(metrics.token_usages, {each.response_id for each, _ in events} - {None})
        self._responding: str | None = None
        for event, self.drift.row in events:
            self._take_event(event, ledger)
        for call in ledger.unclaimed.values():
            self.builder.side_call(call.usage().counts(), call.model or self.model)

    def _take_event(self, event: Event, ledger: Ledger) -> None:
        name, metadata, when = event.name, event.tool_call_metadata, event.timestamp
        if name in _RESULTS or (metadata and event.observation):
            call_id = metadata.tool_call_id if metadata else event.tool_call_id
            self.take(Message("tool", _content(event), timestamp=when, tool_call_id=call_id))
        elif name in _CONDENSATIONS:
            self._take_condensation(event, ledger.call_of(event))
        elif name in ("system", "SystemPromptEvent"):
            self.take(Message("system", _content(event)))
        elif name in ("message", "MessageEvent") and event.source != "agent":
            self.take(Message("user", _content(event), timestamp=when))
        elif metadata or name in ("message", "finish", "MessageEvent", "ActionEvent"):
            self._take_action(event, ledger)
        elif name == "error":
            self.take_observation(Message("user", _content(event), timestamp=when))
        else:
            self.pass_over(name)

    def _take_action(self, event: Event, ledger: Ledger) -> None:
        if event.response_id and event.response_id == self._responding and self.builder.latest:
            for each in event.calls:
                self.add_call(self.builder.latest, each)
            return
        self._responding, call = event.response_id, ledger.call_of(event)
        reply = Message("assistant", _content(event), event.response_id, tool_calls=event.calls)
        reply.timestamp, reply.reasoning_content = event.timestamp, event.reasoning_content
        if call:
            reply.model, reply.usage = call.model, call.usage()
        if metadata := event.tool_call_metadata:
            response = metadata.model_response
            if response.usage or not call:
                check_usage(self.drift, response.usage, "tool_call_metadata.model_response.")
            reply.model, reply.usage = response.model, response.usage or reply.usage
            for choice in response.choices[:1]:
                sent = choice.message
                reply = replace(reply, content=sent.content, tool_calls=sent.tool_calls)
        self.take(reply)

    def _take_condensation(self, event: Event, call: Call | None) -> None:
        """A condensation with no summary only forgets events, which shows as a smaller prompt."""
        if summary := event.summary or event.args.summary:
            self.take(Message("user", summary, timestamp=event.timestamp, compaction="auto"))
        if call:
            bill = self.builder.summary_call if summary else self.builder.side_call
            bill(call.usage().counts(), call.model or self.model)


def _content(event: Event) -> Blocks:
    """Each kind of event has its text in a place of its own."""
    shown = event.observation if isinstance(event.observation, Observation) else Observation()
    sent = event.llm_message and event.llm_message.content
    if blocks := event.thought or shown.content or sent:
        return blocks
    if event.system_prompt:
        return event.system_prompt.text
    texts = (event.content, event.args.content, shown.output, event.error, event.rejection_reason)
    return canonical_json(next(filter(None, texts), ""))
