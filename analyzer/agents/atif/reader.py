"""ATIF trajectories, versions 1.0 to 1.8: one document of steps, with subagents inside or apart.

The prompt count includes the cache. Writes have no field, so converters put them in `extra`.
"""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, field
from msgspec.structs import astuple, replace

from analyzer.transcripts.builder import NAME_CHARS, ThreadBuilder, request_key
from analyzer.transcripts.messages import Blocks, Lifetimes, content_of, inclusive_usage
from analyzer.transcripts.reader import Count, Reader, RunningCount, Timestamp
from analyzer.transcripts.records import Request, SidePass, Statement, Usage

_COUNTS = ("input", "write", "write_1h", "read", "output")


class Extra(Struct):
    cache_creation_input_tokens: RunningCount = None
    cache_creation_tokens: RunningCount = None
    cache_write_input_tokens: RunningCount = None
    cache_write_tokens: RunningCount = None
    total_cache_creation_input_tokens: RunningCount = None
    cache_creation: Lifetimes | int | None = None

    @property
    def write(self) -> int:
        counts = (each for each in astuple(self) if isinstance(each, int))
        return max((0, *counts))


class Metrics(Struct):
    prompt_tokens: Count = None
    completion_tokens: Count = None
    cached_tokens: Count = None
    extra: Extra | None = None

    def usage(self, model: str) -> Usage:
        extra = self.extra or Extra()
        cached = self.cached_tokens or (0 if extra.write else self.cached_tokens)
        used = inclusive_usage(self.prompt_tokens, extra.write, cached, self.completion_tokens or 0)
        if isinstance(extra.cache_creation, Lifetimes):
            used.write_1h = min(used.write, extra.cache_creation.ephemeral_1h_input_tokens or 0)
        if "claude" in model and used.caching != "none":
            used.caching = "explicit"
        return used


class FinalMetrics(Struct):
    total_prompt_tokens: RunningCount = None
    total_completion_tokens: RunningCount = None
    total_cached_tokens: RunningCount = None
    total_cost_usd: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    extra: Extra | None = None


class ToolCall(Struct):
    tool_call_id: str = ""
    function_name: str = ""
    arguments: Any = None


class Result(Struct):
    source_call_id: str | None = None
    content: Blocks = None
    subagent_trajectory_ref: list[Any] | None = None


class Observation(Struct):
    results: list[Result] = []


class Step(Struct):
    source: str
    timestamp: Timestamp = None
    model_name: str | None = None
    message: Blocks = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None
    observation: Observation | None = None
    metrics: Metrics | None = None
    is_copied_context: bool | None = None
    llm_call_count: Annotated[int, Meta(ge=0, le=10_000)] | None = None
    extra: dict[str, Any] | None = None

    @property
    def results(self) -> list[Result]:
        return self.observation.results if self.observation else []


class Harness(Struct):
    version: str | None = None
    model_name: str | None = None


class Trajectory(Struct):
    steps: list[Raw]
    session_id: str | None = None
    trajectory_id: str | None = None
    agent: Harness = field(default_factory=Harness)
    final_metrics: FinalMetrics | None = None
    continued_trajectory_ref: str | None = None
    subagent_trajectories: "list[Trajectory] | None" = None


class AtifReader(Reader[Trajectory]):
    name = agent = "atif"
    row_type = Trajectory
    document_marks = (('"ATIF-v',), ('"step_id"', '"source"'))

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self._history_key = 0  # steps have no id, so one is known by all up to and including it

    @staticmethod
    def recognises(row: dict[str, Any]) -> bool:
        return isinstance(row.get("steps"), list) and (
            str(row.get("schema_version")).startswith("ATIF") or isinstance(row.get("agent"), dict)
        )

    def feed(self, row: Trajectory) -> None:
        self._take(row, self.begin_thread(row.session_id or row.trajectory_id, None))

    def _take(self, trajectory: Trajectory, builder: ThreadBuilder) -> None:
        steps = list(self.decoded(trajectory.steps, Step, "step"))
        self._history_key = request_key(trajectory.session_id, trajectory.trajectory_id)
        for step in steps:
            self._take_step(builder, step, trajectory.agent)
        # Otherwise the totals may hold what other trajectories log.
        stands_alone = not (
            trajectory.subagent_trajectories
            or trajectory.continued_trajectory_ref
            or any(step.is_copied_context for step in steps)
            or any(each.subagent_trajectory_ref for step in steps for each in step.results)
        )
        if trajectory.final_metrics and stands_alone and builder.thread.role == "main":
            _take_totals(builder, trajectory.final_metrics)
        for number, child in enumerate(trajectory.subagent_trajectories or [], 1):
            name = child.trajectory_id or f"subagent-{number}"
            self._take(child, self.begin_thread(builder.thread.session, None, name, "subagent"))

    def _take_step(self, builder: ThreadBuilder, step: Step, harness: Harness) -> None:
        time_ms, content = self.time_ms(step.timestamp), content_of(step.message)
        self._history_key = request_key(self._history_key, time_ms, content.text, step.metrics)
        model = step.model_name or harness.model_name or ""
        match step.extra:
            case {"context_management": {"type": "compaction"}} if not step.is_copied_context:
                summary = "".join(content_of(each.content).text for each in step.results)
                builder.boundary("auto", time_ms)
                builder.summary(summary or content.text, time_ms)
                if step.metrics and (used := step.metrics.usage(model)).prompt:
                    builder.summary_call(used, model).responses = 1
                return
        if step.source == "agent" and not step.is_copied_context and step.llm_call_count != 0:
            request = builder.respond(model, time_ms)
            request.version = (harness.version or "")[:NAME_CHARS]
            self._take_response(builder, request, step)
        elif step.source == "user":
            builder.human(content, time_ms)
        elif step.source == "system":
            builder.system_text(content.text)
        elif step.source == "agent":
            builder.attachment(content, time_ms)
        else:
            self.losses.append("skipped a step whose source is not system, user or agent")
        unanswered = [call.tool_call_id for call in step.tool_calls or []]
        for result in step.results:
            call_id = result.source_call_id or next(iter(unanswered), "")
            unanswered = [each for each in unanswered if each != call_id]
            builder.result(call_id, content_of(result.content), None)

    def _take_response(self, builder: ThreadBuilder, request: Request, step: Step) -> None:
        calls = step.tool_calls or []
        request.key = request_key(self._history_key, [call.tool_call_id for call in calls])
        request.message_id = f"request_{request.seq + 1}"
        if step.metrics:
            builder.logs_usage |= step.metrics.prompt_tokens is not None
            self._take_usage(builder, request, step.metrics, step.llm_call_count or 1)
        if step.reasoning_content:
            builder.think(request, step.reasoning_content)
        builder.say(request, content_of(step.message).text)
        for call in calls:
            builder.call(request, call.tool_call_id, call.function_name, call.arguments)

    def _take_usage(
        self, builder: ThreadBuilder, request: Request, metrics: Metrics, calls: int
    ) -> None:
        """A step that sums several calls is shared out evenly among them."""
        used = metrics.usage(request.model)
        if calls > 1 and used.prompt:
            self.doubts.append("a step sums several calls: the size of each is taken as their mean")
            share = {name: getattr(used, name) // calls for name in _COUNTS}
            for name, count in share.items():
                setattr(used, name, getattr(used, name) - (calls - 1) * count)
            other = SidePass(seq=request.seq, model=request.model, responses=1)
            builder.thread.passes += [replace(other, **share) for _ in range(calls - 1)]
        request.absorb(used)


def _take_totals(builder: ThreadBuilder, totals: FinalMetrics) -> None:
    """Some harnesses state usage only here."""
    thread = builder.thread
    thread.client_cost_usd = totals.total_cost_usd
    models = {request.model for request in thread.requests}
    if not totals.total_prompt_tokens or len(models) != 1:
        return
    logged = sum(each.write for each in (*thread.requests, *thread.passes))
    write = max(logged, (totals.extra or Extra()).write)
    read = max(
        totals.total_cached_tokens or 0,
        sum(each.read for each in (*thread.requests, *thread.passes)),
    )
    used = inclusive_usage(
        totals.total_prompt_tokens, write, read, totals.total_completion_tokens or 0
    )
    statement = Statement(
        seq=thread.requests[-1].seq, model=models.pop(), run=thread.requests[0].key
    )
    statement.absorb(used)
    thread.statements.append(statement)
    builder.logs_usage = True
    for request in thread.requests:
        request.stated = True
