"""Reads the Claude program's messages: what was said, what it cost, and what went wrong."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    Message,
    RateLimitEvent,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    TextBlock,
)

from autoresearch.agents import keys
from autoresearch.agents.conversation import Conversation
from autoresearch.agents.cost import CHARS_PER_TOKEN, Tokens, list_price
from autoresearch.errors import Fault, TransientFault

OWN_BACKOFF_SECONDS = 1.0  # a longer delay before the program's first retry is one that the provider asked for


class MessageReader:
    def __init__(self, conversation: Conversation) -> None:
        self.last_text = ""  # the text of the last reply that had any
        self._conversation, self._rung, self._meter = conversation, conversation.request.rung, conversation.meter
        self._last_text_id: str | None = None  # the id of the reply that `last_text` is from
        self._streaming: dict[str, Any] | None = None  # the reply that is being streamed
        self._streamed_chars = 0
        self._counted = asyncio.Event()
        self._error: AssistantMessage | None = None
        self._resets_at: float | None = None

    def read(self, message: Message) -> None:
        """Raises a `Fault` as soon as a message tells of one."""
        match message:
            case StreamEvent():
                self._read_event(message.event)
            case AssistantMessage(error=None):
                if text := _text(message):
                    self.last_text = self.last_text + text if message.message_id == self._last_text_id else text
                    self._last_text_id = message.message_id
            case AssistantMessage():
                self._error = message
            case RateLimitEvent() if message.rate_limit_info.status == "rejected":
                self._resets_at = message.rate_limit_info.resets_at
            case SystemMessage(subtype="api_retry") if message.data["error"] != "authentication_failed":
                self._allow_retry(message.data["error_status"], message.data["retry_delay_ms"] / 1000)
            case ResultMessage():
                self._read_total(message)
                if message.is_error:
                    self._raise_fault(message)

    def count_reply(self) -> None:
        """Add the cost of the reply being streamed. If it was cut off, its tokens are estimated from its length."""
        if reply := self._streaming:
            self._streaming = None
            guess = 0 if reply.get("stop_reason") else self._streamed_chars // CHARS_PER_TOKEN
            tokens = _tokens(reply["usage"], guess)
            self._meter.add(reply["model"], tokens, list_price("anthropic", reply["model"], tokens))

    async def caught_up(self) -> None:
        """Wait until the meter has the latest reply: a hook can be called before the messages ahead of it are read."""
        with suppress(TimeoutError):  # a reply that was not streamed has no last event
            await asyncio.wait_for(self._counted.wait(), 1)
        self._counted.clear()

    def _read_event(self, event: dict[str, Any]) -> None:
        match event["type"]:
            case "message_start":
                self.count_reply()
                self._counted.clear()
                self._streaming, self._streamed_chars = event["message"], 0
            case "content_block_delta":
                self._streamed_chars += sum(
                    len(event["delta"].get(key, "")) for key in ("text", "thinking", "partial_json")
                )
            case "message_delta" if self._streaming:
                self._streaming["stop_reason"] = event["delta"].get("stop_reason")
                self._streaming["usage"] |= {key: count for key, count in event["usage"].items() if count}
            case "message_stop":
                self.count_reply()
                self._counted.set()

    def _read_total(self, result: ResultMessage) -> None:
        """The program's own total has what the stream does not show, such as the requests behind a web search."""
        self.count_reply()
        usages = (result.model_usage or {}).values()
        guessed = any(usage.get("costBasis") == "unknown" for usage in usages)
        if usages and not guessed and not self._rung.price and not result.is_error:
            self._meter.usd = result.total_cost_usd

    def _allow_retry(self, status: int | None, delay: float) -> None:
        """The program is about to try again. Raises a fault, if that wait is better left to the loop."""
        self.count_reply()
        if self._conversation.would_wait(delay):
            self._conversation.clock.extend(delay)
            return
        what = f"Claude's API answered {status}." if status else "The connection to Claude's API failed."
        retry_after = delay if delay >= OWN_BACKOFF_SECONDS else None
        raise TransientFault(what, cost_usd=self._meter.usd, retry_after=retry_after)

    def _raise_fault(self, result: ResultMessage) -> None:
        """Returns if the model is to blame and not the provider: then the call has a reply, however poor."""
        kind: str | None = self._error.error if self._error else None
        status, cost = result.api_error_status, self._meter.usd
        said = (result.result or "; ".join(result.errors or ()) or result.subtype).rstrip(".")
        too_long = result.terminal_reason in ("prompt_too_long", "blocking_limit")
        if kind == "max_output_tokens" or result.stop_reason == "refusal" or (too_long and self._meter.model):
            return
        if kind == "authentication_failed" or status in (401, 403):
            advice = keys.key_advice(self._rung, "ANTHROPIC_API_KEY")
            said = "it is not logged in" if status is None else f"the key was refused ({status}: {said})"
        elif kind == "billing_error" or status == 402:
            advice = keys.CREDIT_ADVICE
        elif kind in ("rate_limit", "server_error", "overloaded") or (status or 0) >= 500:
            wait = max(self._resets_at - time.time(), 1) if self._resets_at else None
            raise TransientFault(f"Claude: {said}.", cost_usd=cost, retry_after=wait)
        elif status == 404:
            said, advice = "the API knows no such model", keys.model_advice(self._rung)
        else:
            advice = keys.SIZE_ADVICE if too_long else keys.model_advice(self._rung)
        raise Fault(f"Claude cannot be used: {said}. {advice}", cost_usd=cost)


def starts_request(message: Message) -> bool:
    return isinstance(message, SystemMessage) and message.data.get("status") == "requesting"


def _text(message: AssistantMessage) -> str:
    return "".join(block.text for block in message.content if isinstance(block, TextBlock))


def _tokens(usage: dict[str, Any], least_output: int) -> Tokens:
    read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    return Tokens(
        input_tokens=usage.get("input_tokens", 0) + read + written,
        output_tokens=max(usage.get("output_tokens", 0), least_output),
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=(usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens", 0),
    )
