"""Made-up Qwen Code and Harbor runs that span several files or kinds of row."""

import json
from pathlib import Path

from tests.synthetic.builder import Session, words, write_rows
from tests.synthetic.newer_builders import QwenChat, Trajectory


class ToldChat(QwenChat):
    """With the telemetry row that precedes each response."""

    def tell(self, prompt, cached=0, output=100, **facts):
        event = {
            "event.name": "qwen-code.api_response",
            "model": "gpt-4.1",
            "input_token_count": prompt,
            "cached_content_token_count": cached,
            "output_token_count": output,
            "total_token_count": prompt + output,
        }
        self.add("system", subtype="ui_telemetry", systemPayload={"uiEvent": event | facts})
        return self

    def add_response(self, call, arguments, text):
        self.tell(self.context, self.cached)
        super().add_response(call, arguments, text)


def qwen_with_subagent(folder, prompts=(5_000, 6_000, 7_000), meta=None):
    """Writes a chat of one request of 10,100, and returns its path."""
    chat, agent = ToldChat().human(), QwenChat()
    agent.place |= {"agentId": "look"}
    agent.human()
    for number, prompt in enumerate(prompts):
        if number and prompt < prompts[number - 1]:
            chat.tell(prompts[number - 1] + 900, subagent_id="look", prompt_id=f"p{number}")
        chat.tell(prompt, subagent_id="look", prompt_id=f"p{number}")
        counts = {"promptTokenCount": prompt, "candidatesTokenCount": 100}
        agent.add("assistant", usageMetadata=counts | {"cachedContentTokenCount": 0})
        agent.add("assistant", {"functionCall": {"id": f"c{number}", "name": "glob", "args": {}}})
        result = {"id": f"c{number}", "name": "glob", "response": {"output": words(800)}}
        agent.add("tool_result", {"functionResponse": result})
    for row in agent.rows:
        row |= {"uuid": f"a{row['uuid']}", "parentUuid": f"a{row['parentUuid']}"}
    for part in ("chats", "subagents/s1"):
        Path(folder, part).mkdir(parents=True)
    write_rows(Path(folder, "subagents/s1/agent-look.jsonl"), agent.rows)
    if meta:
        Path(folder, "subagents/s1/agent-look.meta.json").write_text(json.dumps(meta))
    return write_rows(Path(folder, "chats/s1.jsonl"), chat.reply().rows)


def trajectory(*metrics, name="s1", **harness):
    """A step for each of `metrics`: prompt, cached and completion tokens, and `extra`."""
    log = Trajectory(name).human()
    log.rows[0]["agent"] |= harness
    for prompt, cached, output, extra in metrics:
        counts = {"prompt_tokens": prompt, "cached_tokens": cached, "completion_tokens": output}
        log.add("agent", words(20), metrics=counts | {"extra": extra})
    totals = [sum(each[place] for each in metrics) for place in range(3)]
    names = ("total_prompt_tokens", "total_cached_tokens", "total_completion_tokens")
    log.rows[0]["final_metrics"] = dict(zip(names, totals, strict=True))
    return log


def harbor_trial(folder, rows_kept=None):
    """A transcript of three requests, and a trajectory made from it that drops the writes."""
    session = Session(name="trial").human().reads(2).reply()
    used = [row["message"]["usage"] for row in session.rows if row["type"] == "assistant"]
    steps = {
        (each["cache_creation_input_tokens"] + read, read, 100): None
        for each in used
        for read in [each["cache_read_input_tokens"]]
    }
    del session.rows[rows_kept or len(session.rows) :]
    session.write(Path(folder, "sessions"))
    converted = trajectory(*((*step, None) for step in steps), name="trial")
    return converted.write_document(Path(folder, "trajectory.json"))
