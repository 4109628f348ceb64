"""How each provider's API streams an answer. Only `mock_models` needs this."""

import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Said:
    model: str
    text: str
    calls: list[tuple[str, Json]]
    input_tokens: int
    output_tokens: int
    stop: str | None
    cached: tuple[int, int]


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def anthropic(said: Said) -> Iterator[Json]:
    read, written = said.cached
    usage = {
        "input_tokens": said.input_tokens,
        "output_tokens": 1,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": written},
    }
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": said.model, "content": []}
    yield {"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": said.text})] if said.text else []
    for name, arguments in said.calls:
        start = {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}))
    for index, (start, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": said.stop or ("tool_use" if said.calls else "end_turn"), "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": said.output_tokens}}
    yield {"type": "message_stop"}


def chat_completions(said: Said) -> Iterator[Json]:
    head = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "created": 1_790_000_000, "model": said.model}

    def chunk(delta: Json, finish: str | None = None) -> Json:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": ""})
    yield chunk({"content": said.text})
    yield chunk({})
    for index, (name, arguments) in enumerate(said.calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        yield chunk({"tool_calls": [{"index": index, "id": new_id("call"), "type": "function", "function": function}]})
    usage = {"prompt_tokens": said.input_tokens, "completion_tokens": said.output_tokens}
    usage["total_tokens"] = said.input_tokens + said.output_tokens
    yield {**chunk({}, "tool_calls" if said.calls else "stop"), "usage": usage}


def responses(said: Said) -> Iterator[Json]:
    response = {"id": new_id("resp"), "object": "response", "created_at": 1_790_000_000, "model": said.model}
    yield {"type": "response.created", "response": {**response, "status": "in_progress", "output": []}}
    output: list[Json] = []
    if said.text:
        item = {"type": "message", "id": new_id("msg"), "role": "assistant", "status": "completed", "content": []}
        yield {"type": "response.output_item.added", "output_index": 0, "item": item}
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        yield {"type": "response.output_text.delta", **place, "delta": said.text}
        output.append({**item, "content": [{"type": "output_text", "text": said.text, "annotations": []}]})
        yield {"type": "response.output_item.done", "output_index": 0, "item": output[0]}
    for name, arguments in said.calls:
        item = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call"), "name": name}
        item["arguments"] = json.dumps(arguments)
        yield {"type": "response.output_item.added", "output_index": len(output), "item": item}
        yield {"type": "response.output_item.done", "output_index": len(output), "item": item}
        output.append(item)
    usage = {
        "input_tokens": said.input_tokens,
        "output_tokens": said.output_tokens,
        "total_tokens": said.input_tokens + said.output_tokens,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    yield {
        "type": "response.completed",
        "response": {**response, "status": "completed", "output": output, "usage": usage},
    }


def google(said: Said) -> Iterator[Json]:
    head = {"modelVersion": said.model, "responseId": new_id("r")}
    for piece in (said.text[:1], said.text[1:2], said.text[2:]):
        yield {**head, "candidates": [{"content": {"role": "model", "parts": [{"text": piece}]}}]}
    parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in said.calls] or [{"text": ""}]
    usage = {"promptTokenCount": said.input_tokens, "candidatesTokenCount": said.output_tokens}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    yield {**head, "candidates": [candidate], "usageMetadata": usage}


# By the end of the request's path.
STREAMS = {
    "/messages": anthropic,
    "/chat/completions": chat_completions,
    "/responses": responses,
    ":streamGenerateContent": google,
}
