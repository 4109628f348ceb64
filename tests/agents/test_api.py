import asyncio
import socket

import pytest

from autoresearch.agents.api import is_priced
from autoresearch.agents.providers import target
from autoresearch.config.schema import Rung
from autoresearch.errors import Fault, TransientFault, UsageError
from support.mock_models import Answer, Refusal, edit, use

URL = "http://127.0.0.1:1/v1"  # never contacted


@pytest.fixture
def kind():
    return "local"


@pytest.mark.parametrize(
    ("model", "url", "served", "priced"),
    [
        ("opus", None, ("anthropic", "claude-opus-5-6"), True),
        ("Anthropic:haiku", None, ("anthropic", "claude-haiku-5-5"), True),
        ("gpt-6-luna", None, ("openai", "gpt-6-luna"), True),
        ("openai:unheard-of", None, ("openai", "unheard-of"), False),
        ("ollama:qwen3:8b", None, ("ollama", "qwen3:8b"), False),
        ("qwen3:8b", URL, (None, "qwen3:8b"), False),
        ("gpt-6-luna", URL, (None, "gpt-6-luna"), False),
    ],
)
def test_model_names(model, url, served, priced):
    rung = Rung(backend="api", model=model, base_url=url)
    assert (target(rung), is_priced(rung)) == (served, priced)
    assert is_priced(Rung(backend="api", model=model, base_url=url, price={"input": 0, "output": 0}))


@pytest.mark.parametrize(
    "rung",
    [
        {"model": "qwen3:8b"},
        {"model": "openai:"},
        {"base_url": "localhost:8080"},
        {"base_url": "http://a:80x/"},
        {"base_url": "http://[/"},
    ],
)
def test_a_name_or_address_that_says_too_little_is_refused(rung):
    with pytest.raises(UsageError, match="base_url"):
        target(Rung(backend="api", **rung))


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("openai", ["reasoning", "effort"]),
        ("google", ["generationConfig", "thinkingConfig"]),
        ("openrouter", ["reasoning"]),
    ],
)
def test_effort_reaches_the_provider(caller, models, path):
    caller.call({"effort": "low"})
    setting = models.requests[0].body
    for key in path:
        setting = setting[key]
    assert "low" in str(setting).lower()


def test_openrouter_needs_the_makers_name():
    with pytest.raises(UsageError, match="MAKER/gpt"):
        target(Rung(backend="api", model="openrouter:gpt"))


def test_a_local_model_has_no_price_until_it_is_given_one(caller):
    assert caller.call({"price": None}).cost_usd is None
    assert caller.call({"price": {"input": 0, "output": 0}}).cost_usd == 0


def test_babble_goes_back_to_the_model_and_silence_is_a_reply(caller, models):
    models.steps = [use("dance"), Answer(calls=(("edit", "[not an object"),)), use("edit", path="train.py"), Answer()]
    assert caller.call().text == ""
    assert all(words in models.requests[-1].text for words in ("no such tool", "changes: Field required"))


def test_a_server_that_was_never_up_is_named_and_one_that_went_away_is_waited_for(caller, models):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(Fault, match="Start the server"):
            caller.call({"base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"})

    def hang_up(_):
        raise ConnectionResetError

    async def twice():
        async with caller.agent() as agent:
            await agent.call(caller.request())
            await agent.call(caller.request())

    models.steps = [edit("train.py", "0.1", "0.2"), hang_up]
    with pytest.raises(TransientFault):
        asyncio.run(twice())


@pytest.mark.parametrize("kind", ["google"])
def test_googles_quota_message_is_a_rate_limit(caller, models):
    words = "You exceeded your current quota, please check your plan and billing details."
    models.steps = [Refusal(429, "RESOURCE_EXHAUSTED", words)]
    with pytest.raises(TransientFault):
        caller.call()


def test_an_edit_said_twice_is_made_once(caller, models):
    models.steps = [Answer(calls=2 * edit("train.py", "STEPS = 10", "STEPS = 100").calls)]
    caller.call()
    assert len(models.requests) == 1
    assert "STEPS = 100\n" in (caller.copy / "train.py").read_text()


def test_llama_cpps_own_errors_are_sorted(caller, models):
    words = "request (418 tokens) exceeds the available context size (256 tokens), try increasing it"
    overflow = Refusal(400, "exceed_context_size_error", words)
    models.steps = [overflow]
    with pytest.raises(Fault, match="longer context"):
        caller.call()
    for error in (overflow, Refusal(500, "server_error", "Failed to parse input at pos 12")):
        models.steps = [use("read", path="util.py"), error]
        assert caller.call().tools == {"read": 1}


@pytest.mark.parametrize("kind", ["local", "anthropic", "google"])
def test_an_address_that_is_no_model_server_stops_the_run(caller, models):
    models.steps = [Refusal(200, headers={"content-type": "text/html"})]
    with pytest.raises(Fault, match=f"base_url|{models.url}") as caught:
        caller.call({"base_url": models.url})
    assert not isinstance(caught.value, TransientFault)


@pytest.mark.parametrize("kind", ["local", "anthropic", "openai", "google"])
def test_broken_text_from_a_model_is_survived(caller, models):
    models.steps = [Answer("Hm \ud800", calls=(("read", {"path": "\ud800"}),)), Answer("Done.")]
    assert caller.call().tools == {"read": 1}
