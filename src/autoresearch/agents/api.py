"""Any model that pydantic-ai reaches, hosted or local, working with our own tools."""

import asyncio
from dataclasses import fields, replace
from typing import Literal, cast

from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    NativeToolCallPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from autoresearch.agents import keys
from autoresearch.agents.base import Reply, Request
from autoresearch.agents.conversation import Conversation
from autoresearch.agents.cost import CHARS_PER_TOKEN, CostMeter, Tokens, list_price
from autoresearch.agents.providers import HOSTED, open_model, target
from autoresearch.agents.tools import valid_text
from autoresearch.config.schema import Rung
from autoresearch.errors import Fault, TransientFault

# llama.cpp reports these in its own wording, which pydantic-ai does not classify.
OVERFLOW = ("exceeds the available context size", "Context size has been exceeded")
MALFORMED_REPLY = ("Failed to parse input", "Failed to parse tool call")


def is_priced(rung: Rung) -> bool:
    """Whether the cost of this rung's calls will be known."""
    served = target(rung)
    return rung.price is not None or list_price(served.hosted, served.model, Tokens(1, 1)) is not None


class ApiAgent:
    def __init__(self) -> None:
        self._reached: set[str | None] = set()  # the base URLs that have answered

    async def call(self, request: Request) -> Reply:
        rung = request.rung
        model = await asyncio.to_thread(open_model, rung)  # the first one imports a client library
        call = _Call(request, model, reached=rung.base_url in self._reached)
        async with model, call.conversation.limited():
            await call.run()
            self._reached.add(rung.base_url)
        return call.conversation.reply(call.last_text)


class _Call:
    def __init__(self, request: Request, model: Model, *, reached: bool) -> None:
        self.conversation = Conversation(request)
        self.last_text = ""
        self._request, self._model, self._reached = request, model, reached
        prefix = valid_text(f"{request.system}\n\n{request.task}")
        self._first = ModelRequest.user_text_prompt(valid_text(request.prompt), instructions=prefix)
        self._messages: list[ModelMessage] = [self._first]

    async def run(self) -> None:
        while calls := await self._next_calls():
            results = [await self._use(call) for call in calls]
            note = self.conversation.end_turn([call.tool_name for call in calls])
            if note is None:
                return
            results[-1].content = f"{results[-1].content}\n\n{note}".rstrip()
            self._messages.append(replace(self._first, parts=results))

    async def _next_calls(self) -> list[ToolCallPart]:
        while True:
            try:
                return (await self._ask()).tool_calls
            except errors.ModelAPIError as error:
                failure = fault(error, self._request.rung, self.conversation.meter, reached=self._reached)
            except (errors.UnexpectedModelBehavior, UnicodeEncodeError):
                return []  # the reply was malformed, filtered or impossible to send back: not the provider's fault
            if not failure:
                return []
            if not isinstance(failure, TransientFault):
                raise failure
            await self.conversation.wait_out(failure)

    async def _ask(self) -> ModelResponse:
        settings = self._cache_settings() | ModelSettings(max_retries=0)
        if self._request.rung.effort:
            settings["thinking"] = self._request.rung.effort
        if self._request.rung.base_url:
            settings["extra_headers"] = dict.fromkeys(keys.gateway_headers(), "")
        parameters = ModelRequestParameters(
            function_tools=[
                ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=tool.schema)
                for tool in self.conversation.tools.offered.values()
            ],
            native_tools=[WebSearchTool(optional=True)] if self._request.web else [],
        )
        streaming = model_request_stream(
            self._model, self._messages, model_settings=settings, model_request_parameters=parameters
        )
        async with streaming as stream:
            try:
                async for _ in stream:
                    pass
            except BaseException:
                self._record(stream.get())
                raise
        response = stream.get()
        if response.state == "incomplete" and not response.parts:  # Google's client accepts any page as a stream
            raise errors.ModelConnectionError(self._model.model_name, "The answer held no reply")
        self._record(response)
        self._messages.append(response)
        return response

    def _cache_settings(self) -> ModelSettings:
        """The prefix must outlast an evaluation. The rest is worth caching only if another turn is likely."""
        if not (self._request.runs_code or self.conversation.turns):
            return ModelSettings(cache={"retention": "1h", "messages": False})
        # Only Anthropic's own settings can give the two parts different lives. Other providers ignore them.
        return cast(ModelSettings, {"cache": True, "anthropic_cache_instructions": "1h", "anthropic_cache": "5m"})

    def _record(self, response: ModelResponse) -> None:
        """Record a reply, whole or cut off. What the provider has not counted is estimated from its length."""
        usage, name = response.usage, response.model_name or self._model.model_name
        tokens = Tokens(**{field.name: getattr(usage, field.name) for field in fields(Tokens)})
        counted = bool(usage.input_tokens and response.finish_reason)
        if not counted:
            sent = len(self._request.text) + sum(map(_length, self._messages[1:]))
            tokens = replace(
                tokens,
                input_tokens=tokens.input_tokens or sent // CHARS_PER_TOKEN,
                output_tokens=max(tokens.output_tokens, _length(response) // CHARS_PER_TOKEN),
            )
        served = target(self._request.rung)
        billed = counted and served.hosted and usage.cost is not None  # then it includes fees beyond tokens
        self.conversation.meter.add(
            name,
            tokens,
            float(usage.cost or 0) if billed else list_price(served.hosted, served.model, tokens),
        )
        self.conversation.tools.used.update(
            part.tool_name for part in response.parts if isinstance(part, NativeToolCallPart)
        )
        self.last_text = response.text or self.last_text

    async def _use(self, call: ToolCallPart) -> ToolReturnPart:
        result = await self.conversation.tools.run(call.tool_name, call.args_as_dict())
        outcome: Literal["failed", "success"] = "failed" if result.failed else "success"
        return ToolReturnPart(call.tool_name, result.text, call.tool_call_id, outcome=outcome)


def _length(message: ModelMessage) -> int:
    return sum(len(str(getattr(part, "content", None) or getattr(part, "args", ""))) for part in message.parts)


def fault(error: errors.ModelAPIError, rung: Rung, meter: CostMeter, *, reached: bool) -> Fault | None:
    """None if the model is to blame and not the provider. `reached`: an earlier call got through to this server."""
    words, hosted = _provider_message(error), target(rung).hosted
    overflow = isinstance(error, errors.ModelContextWindowExceededError) or any(each in words for each in OVERFLOW)
    if (overflow and meter.model) or words.startswith(MALFORMED_REPLY):
        return None
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
    said = f"{rung.model} answered {status}: {words}." if status else f"{rung.model} failed: {words}."
    never_answered = bool(rung.base_url or not hosted) and not (reached or meter.model)
    match error:
        case _ if overflow:
            advice = keys.SIZE_ADVICE
        case errors.ModelQuotaExceededError() if error.retry_after is None:
            advice = keys.CREDIT_ADVICE
        case errors.ModelAuthenticationError():
            advice = keys.key_advice(rung, HOSTED[hosted][0] if hosted else None)
        case errors.ModelRequestRejectedError():
            advice = keys.model_advice(rung)
        case _ if status and status < 500 and status not in (408, 409, 429) and error.retry_after is None:
            advice = keys.model_advice(rung)
        case errors.ModelConnectionError() | errors.UnexpectedModelBehavior() if never_answered:
            advice = "Start the server, or correct `base_url`."
        case _:
            return TransientFault(said, cost_usd=meter.usd, retry_after=error.retry_after)
    return Fault(f"{said} {advice}", cost_usd=meter.usd)


def _provider_message(error: errors.ModelAPIError) -> str:
    """The provider's own sentence, out of the JSON around it."""
    match error.body:
        case {"error": {"message": str(words)}} | {"message": str(words)}:
            pass
        case _:
            words = str(error.body or error.message)
    return valid_text(words[:500].strip().rstrip("."))
