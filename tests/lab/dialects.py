"""The Messages, Responses and Gemini APIs: a request as blocks, and a reply as events."""

import json
from dataclasses import dataclass

AUTOMATIC = "auto"  # the lifetime of a block that the API caches unasked


@dataclass
class Block:
    role: str
    text: str
    typed: bool = False  # plain text, not a tool call or result
    ttl: str | None = None  # set where there is a cache breakpoint
    fixed: bool = False  # a tool definition or the system prompt
    result_of: str | None = None  # the id of a tool call


def text_of(part):
    if isinstance(part, str):
        return part
    if isinstance(part, list):
        return "".join(map(text_of, part))
    for key in ("text", "content", "output"):
        if part.get(key) is not None:
            return text_of(part[key])
    if "input" in part or "arguments" in part:
        return part["name"] + (part.get("arguments") or json.dumps(part["input"]))
    return json.dumps({k: v for k, v in part.items() if k != "cache_control"}, sort_keys=True)


def messages_blocks(body):
    groups = [("tool", body.get("tools", []), True), ("system", body.get("system", []), True)]
    groups += [(message["role"], message["content"], False) for message in body["messages"]]
    for role, parts, fixed in groups:
        for part in [{"type": "text", "text": parts}] if isinstance(parts, str) else parts:
            text, mark = text_of(part), part.get("cache_control")
            if not text.startswith("x-anthropic-billing-header"):
                ttl = mark and mark.get("ttl", "5m")
                typed = part.get("type") == "text"
                yield Block(role, text, typed, ttl, fixed, part.get("tool_use_id"))


def responses_blocks(body):
    tools = json.dumps(body.get("tools", []))
    yield Block("tool", tools + body.get("instructions", ""), ttl=AUTOMATIC, fixed=True)
    for item in body["input"]:
        kind = item.get("type", "message")
        role = item.get("role", "assistant" if kind == "function_call" else "tool")
        result_of = item.get("call_id") if kind == "function_call_output" else None
        yield Block(role, text_of(item), kind == "message", AUTOMATIC, result_of=result_of)


def gemini_blocks(body):
    fixed = json.dumps([body.get("systemInstruction"), body.get("tools")])
    yield Block("tool", fixed, ttl=AUTOMATIC, fixed=True)
    for content in body["contents"]:
        role = "assistant" if content["role"] == "model" else content["role"]
        for part in content["parts"]:
            result_of = part.get("functionResponse", {}).get("id")
            yield Block(role, text_of(part), "text" in part, AUTOMATIC, result_of=result_of)


def messages_events(reply_id, entry, text, calls):
    usage = {
        "input_tokens": entry["input"],
        "cache_read_input_tokens": entry["read"],
        "cache_creation_input_tokens": entry["write_5m"] + entry["write_1h"],
        "cache_creation": {
            f"ephemeral_{ttl}_input_tokens": entry[f"write_{ttl}"] for ttl in ("5m", "1h")
        },
        "output_tokens": 1,
    }
    message = {"id": f"msg_{reply_id}", "type": "message", "role": "assistant", "content": []}
    message |= {"model": entry["model"], "usage": usage, "stop_reason": None, "stop_sequence": None}
    yield {"type": "message_start", "message": message}
    parts = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    for call, name, arguments in calls:
        start = {"type": "tool_use", "id": call, "name": name, "input": {}}
        parts.append((start, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}))
    for index, (start, delta) in enumerate(parts):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": entry["output"]}}
    yield {"type": "message_stop"}


def responses_events(reply_id, entry, text, calls):
    yield {"type": "response.created", "response": {"id": f"resp_{reply_id}"}}
    content = [{"type": "output_text", "text": text}]
    items = [{"type": "message", "id": f"msg_{reply_id}", "role": "assistant", "content": content}]
    items += [
        {"type": "function_call", "call_id": call, "name": name, "arguments": json.dumps(arguments)}
        for call, name, arguments in calls
    ]
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    usage = {
        "input_tokens": entry["prompt"],
        "input_tokens_details": {"cached_tokens": entry["read"]},
        "output_tokens": entry["output"],
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": entry["prompt"] + entry["output"],
    }
    yield {"type": "response.completed", "response": {"id": f"resp_{reply_id}", "usage": usage}}


def gemini_events(reply_id, entry, text, calls):
    parts = [{"text": text}]
    parts += [
        {"functionCall": {"id": call, "name": name, "args": arguments}}
        for call, name, arguments in calls
    ]
    yield {
        "responseId": reply_id,
        "modelVersion": entry["model"],
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": entry["prompt"],
            "cachedContentTokenCount": entry["read"],
            "candidatesTokenCount": entry["output"],
            "totalTokenCount": entry["prompt"] + entry["output"],
        },
    }


# By the key of a request that holds the conversation.
DIALECTS = {
    "messages": (messages_blocks, messages_events),
    "input": (responses_blocks, responses_events),
    "contents": (gemini_blocks, gemini_events),
}
