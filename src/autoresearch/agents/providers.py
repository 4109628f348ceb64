"""From a rung's model name to a pydantic-ai model. A provider's client library loads only when a rung uses it."""

import os
from typing import NamedTuple

from pydantic import AnyHttpUrl, ValidationError
from pydantic_ai.models import Model

from autoresearch.agents.keys import NO_KEY, key_in, rung_key
from autoresearch.config.schema import Rung
from autoresearch.errors import UsageError

# The same models as the bundled Claude program means by these names.
ALIASES = {"haiku": "claude-haiku-5-5", "sonnet": "claude-sonnet-5-6", "opus": "claude-opus-5-6"}
HOSTED = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "openrouter": ("OPENROUTER_API_KEY",),
}
LOCAL = {"ollama": "http://localhost:11434/v1", "vllm": "http://localhost:8000/v1"}  # where each listens by default
FAMILIES = {"claude-": "anthropic", "gpt-": "openai", "gemini-": "google"}


class Target(NamedTuple):
    provider: str | None  # None: any server that speaks OpenAI's Chat Completions
    model: str

    @property
    def hosted(self) -> str | None:
        return self.provider if self.provider in HOSTED else None


def target(rung: Rung) -> Target:
    if rung.base_url:
        _check_address(rung.base_url)
    prefix, _, rest = rung.model.partition(":")
    if rest and (provider := prefix.lower()) in HOSTED | LOCAL:
        if provider == "openrouter" and "/" not in rest:
            raise UsageError(
                f'OpenRouter names a model with its maker: in ladder.rungs write "openrouter:MAKER/{rest}".'
            )
        return Target(provider, ALIASES.get(rest, rest) if provider == "anthropic" else rest)
    if rung.model in ALIASES:
        return Target("anthropic", ALIASES[rung.model])
    if rung.base_url:
        return Target(None, rung.model)
    for start, provider in FAMILIES.items():
        if rung.model.startswith(start):
            return Target(provider, rung.model)
    raise UsageError(
        f'The api back end cannot tell who serves "{rung.model}". In ladder.rungs write PROVIDER:MODEL, with one of '
        f"{', '.join(HOSTED | LOCAL)}; or set `base_url` for any other OpenAI-compatible server."
    )


def open_model(rung: Rung) -> Model:
    provider, name = target(rung)
    key = rung_key(rung) or (key_in(*HOSTED[provider]) if provider in HOSTED else NO_KEY)
    url = rung.base_url
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=url))
    if provider == "google":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(api_key=key, base_url=url))
    return _open_openai_style(provider, name, key, url)


def _open_openai_style(provider: str | None, name: str, key: str, url: str | None) -> Model:
    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider
    from pydantic_ai.providers.vllm import VLLMProvider

    if provider in LOCAL:
        url = url or os.environ.get(f"{provider.upper()}_BASE_URL") or LOCAL[provider]
    match provider:
        case "openai" if not url:
            return OpenAIResponsesModel(name, provider=OpenAIProvider(api_key=key))
        case "openai":  # few other servers have the Responses API
            return OpenAIChatModel(name, provider=OpenAIProvider(api_key=key, base_url=url))
        case "openrouter":
            return OpenRouterModel(name, provider=OpenRouterProvider(api_key=key, base_url=url))
        case "ollama":
            return OllamaModel(name, provider=OllamaProvider(api_key=key, base_url=url))
        case "vllm":
            return OpenAIChatModel(name, provider=VLLMProvider(api_key=key, base_url=url))
    assert url  # `target` gives no provider only for a rung with a base_url
    return OpenAIChatModel(name, provider=OpenAICompatibleProvider("compatible", api_key=key, base_url=url))


def _check_address(url: str) -> None:
    try:
        AnyHttpUrl(url)
    except ValidationError:
        raise UsageError(f'base_url "{url}" is not an address; write one like "http://localhost:8080/v1".') from None
