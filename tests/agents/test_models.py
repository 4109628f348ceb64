"""What the two back ends that talk to a model promise besides: tools, money and provider faults."""

import os

import pytest

from autoresearch.agents import conversation
from autoresearch.agents.conversation import MAX_TURNS
from autoresearch.errors import Fault, TransientFault
from support.backend_caller import RUNGS, TRAIN
from support.mock_models import KEY, Answer, Refusal, change, edit, submit, together, use

every = pytest.mark.parametrize("kind", [kind for kind in RUNGS if kind != "command"])
both = pytest.mark.parametrize("kind", ["claude", "anthropic"])
PRICE = {"price": {"input": 1.0, "output": 2.0}}
REPLY_USD = (1000 * 1.0 + 100 * 2.0) / 1e6  # one scripted reply, at that price
FIX = edit("train.py", "LR = 0.1", "LR = 0.2")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(conversation, "PATIENCE_SECONDS", 0)


def lasting_fault(caller, rung=None):
    with pytest.raises(Fault) as caught:
        caller.call(rung)
    assert not isinstance(caught.value, TransientFault)
    return str(caught.value)


def split_at_cache_mark(body):
    """An Anthropic request's blocks up to its last mark for the cache, and those after."""
    blocks = [*body["tools"], *body["system"], *body["messages"][0]["content"]]
    assert "cache_control" not in body and "cache_control" not in str(body["messages"][1:])
    end = max(index for index, block in enumerate(blocks) if "cache_control" in block) + 1
    return blocks[:end], blocks[end:]


@every
def test_an_edit_that_does_not_apply_goes_back_to_the_model(caller, models):
    models.steps = [use("search", text="helper"), edit("train.py", "LR = 9", "LR = 1"), FIX]
    reply = caller.call(PRICE)
    assert "util.py:1: def helper" in models.requests[1].text
    assert "occurs 0 times in train.py" in models.requests[2].text
    assert "Nothing was submitted" in models.requests[2].text
    assert "LR = 0.2" in (caller.copy / "train.py").read_text()
    assert reply.tools == {"search": 1, "edit": 2, "submit": 2}
    assert reply.answered_by == models.requests[0].model
    assert (reply.input_tokens, reply.output_tokens) == (3000, 300)
    assert reply.cost_usd == pytest.approx(3 * REPLY_USD)


@both
def test_a_submit_holds_only_if_every_edit_beside_it_applies(caller, models):
    steps, malformed = change("train.py", "STEPS = 10", "STEPS = 20"), use("edit", changes="STEPS")
    models.steps = [together(FIX, malformed), together(steps, edit("models/a.py", "", "a"))]
    caller.call()
    assert len(models.requests) == 2
    assert (caller.copy / "train.py").read_text() == "LR = 0.2\nSTEPS = 20\nprint(LR)\n"
    assert (caller.copy / "models/a.py").read_text() == "a"


@both
def test_a_read_only_call_has_no_way_to_write(caller, models):
    target = str(caller.copy / "train.py")
    others = (("Write", {"file_path": target, "content": ""}), ("Bash", {"command": f"rm {target}"}))
    models.steps = [Answer(calls=FIX.calls + others), Answer("No luck.")]
    reply = caller.call({"web": True}, role="backtrack", edit=())
    assert set(models.requests[0].tools) == {"read", "search"}
    assert (caller.copy / "train.py").read_text() == TRAIN
    assert (reply.text, reply.tools) == ("No luck.", {})


@pytest.mark.parametrize("kind", ["claude", "anthropic", "openai"])
def test_web_tools_are_offered_only_for_a_proposal_that_wants_them(caller, models):
    caller.call({"web": True})
    caller.call({"web": True}, role="repair")
    caller.call()
    ours = {"read", "search", "edit", "submit"}
    web = {"WebSearch", "WebFetch"} if caller.kind == "claude" else {"web_search"}
    assert [set(sent.tools) for sent in models.requests] == [ours | web, ours, ours]


@both
def test_the_prefix_is_stable_and_cached_for_an_hour(caller, models):
    caller.call({"effort": "max"})
    caller.call({"effort": "max"}, prompt="Something else entirely, and longer than the first.", iteration=8)
    first, second = (sent.body for sent in models.requests)
    cached, rest = split_at_cache_mark(first)
    assert cached == split_at_cache_mark(second)[0]
    assert cached[-1]["text"].endswith("Raise the accuracy.")
    assert cached[-1]["cache_control"]["ttl"] == "1h"
    assert "You improve code." in str(cached)
    assert "LR = 0.1" in str(rest)
    assert first["output_config"]["effort"] == "max"


@both
def test_a_model_that_goes_in_circles_ends_as_a_reply(caller, models):
    models.steps = [use("read", path="util.py")]
    assert caller.call().tools == {"read": MAX_TURNS}


@both
def test_a_call_is_warned_before_its_dollars_end_and_stays_within_them(caller, models):
    models.steps = [use("read", path="util.py")]
    reply = caller.call(PRICE, max_cost_usd=5.5 * REPLY_USD)
    assert reply.cost_usd == pytest.approx(5 * REPLY_USD) and "ran out of dollars" in reply.text
    assert ["call `submit` now" in each.news for each in models.requests] == [False, False, False, True, True]


@both
def test_a_call_lasts_through_any_number_of_edits_until_submit(caller, models):
    there, back = change("train.py", "0.1", "0.2"), change("train.py", "0.2", "0.1")
    models.steps = [there, back, there, Answer("Chatter.", calls=submit("The idea.").calls), Answer("Never asked.")]
    assert (caller.call().text, len(models.requests)) == ("The idea.", 4)
    assert "LR = 0.2" in (caller.copy / "train.py").read_text()


@pytest.mark.parametrize("kind", ["claude", "anthropic", "openai"])
@pytest.mark.parametrize("hiccup", [2 * [Refusal(529, "overloaded_error")], [Answer("I was about to", cut="drop")]])
def test_a_hiccup_keeps_the_turns_that_are_paid_for(caller, models, hiccup):
    models.steps = [use("read", path="util.py"), *hiccup, FIX]
    reply = caller.call(PRICE)
    assert (reply.text, reply.tools["read"]) == ("A scripted edit.", 1)
    assert "def helper" in models.requests[-1].text
    assert 2 * REPLY_USD <= reply.cost_usd + 1e-12 <= 3 * REPLY_USD


@both
def test_the_reply_that_passes_the_cap_keeps_its_edits(caller, models):
    models.steps = [Answer(calls=FIX.calls + edit("train.py", "STEPS = 10", "STEPS = 20").calls)]
    assert caller.call(max_cost_usd=1e-9).cost_usd > 1e-9
    assert (caller.copy / "train.py").read_text() == "LR = 0.2\nSTEPS = 20\nprint(LR)\n"


@both
@pytest.mark.parametrize("stop", ["max_tokens", "refusal"])
def test_a_reply_that_the_provider_cuts_short_is_still_a_reply(caller, models, stop):
    models.steps = [Answer("On and on \ud800", stop=stop)]
    reply = caller.call({**PRICE, "timeout": "none"})
    assert reply.cost_usd == pytest.approx(len(models.requests) * REPLY_USD)
    assert reply.text.encode().startswith(b"On and on")


@both
def test_the_cap_holds_for_a_reply_that_runs_out_of_tokens(caller, models):
    models.steps = [Answer("On and on", stop="max_tokens"), Answer("and on", cut="stall")]
    reply = caller.call(PRICE, max_cost_usd=1e-9)
    assert (reply.cost_usd, reply.timed_out) == (pytest.approx(REPLY_USD), False)


@both
def test_a_rungs_own_price_counts_cached_input(caller, models):
    models.steps = [Answer("Done.", cached=(5000, 2000))]
    reply = caller.call({"price": {"input": 1.0, "output": 2.0, "cached_input": 0.1}})
    assert reply.input_tokens == 8000
    assert reply.cost_usd == pytest.approx((3000 * 1.0 + 5000 * 0.1 + 100 * 2.0) / 1e6)


@both
def test_an_unknown_price_is_not_zero(caller, models):
    reply = caller.call({"model": "anthropic:something-new"})
    assert (reply.text, reply.cost_usd) == ("Done.", None)


@both
def test_a_timeout_counts_the_reply_that_it_cut_off(caller, models):
    for seconds in (1.0, 5.0, 25.0):  # until the machine is quick enough to reach the second reply
        models.steps, models.requests = [use("read", path="util.py"), Answer("word" * 500, cut="stall")], []
        reply = caller.call({**PRICE, "timeout": seconds})
        if reply.output_tokens > 101:
            break
    assert reply.timed_out
    assert reply.cost_usd == pytest.approx(REPLY_USD + (1000 * 1.0 + 500 * 2.0) / 1e6)


@every
def test_a_rate_limit_names_its_wait_and_counts_the_spend(caller, models, impatient):
    models.steps = [use("read", path="util.py"), Refusal(429, "rate_limit_error", headers={"retry-after": "30"})]
    with pytest.raises(TransientFault, match="429") as caught:
        caller.call(PRICE)
    assert 30 <= caught.value.retry_after < 45
    assert caught.value.cost_usd == pytest.approx(REPLY_USD)
    assert len(models.requests) == 2


@every
def test_a_lost_connection_is_waited_out_and_its_spend_counted(caller, models, impatient):
    models.steps = [use("read", path="util.py"), Answer("I was about to", cut="drop")]
    with pytest.raises(TransientFault) as caught:
        caller.call(PRICE)
    assert caught.value.cost_usd >= REPLY_USD
    assert caught.value.retry_after is None


@every
def test_a_refused_key_stops_with_the_fix(caller, models):
    refusal = Refusal(401, "authentication_error", "invalid x-api-key")
    google = Refusal(400, "INVALID_ARGUMENT", "API key not valid.", reason="API_KEY_INVALID")
    models.steps = [google if caller.kind == "google" else refusal]
    assert ("api_key_env" if caller.kind == "local" else "_API_KEY") in lasting_fault(caller)
    assert len(models.requests) <= 2


@pytest.mark.parametrize("kind", ["claude", "anthropic", "openai", "google"])
def test_no_key_stops_with_the_fix(caller, models):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY"):
        del os.environ[name]
    message = lasting_fault(caller)
    assert "_API_KEY" in message
    assert "--agent tuner" in message
    assert not models.requests


NO_CREDIT = Refusal(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.")


@pytest.mark.parametrize(
    ("kind", "refusal"),
    [
        ("claude", NO_CREDIT),
        ("anthropic", NO_CREDIT),
        ("openai", Refusal(429, "insufficient_quota", "You exceeded your current quota.")),
        ("openrouter", Refusal(402, "payment_required", "Insufficient credits.")),
    ],
)
def test_no_credit_stops_with_the_fix(caller, models, refusal):
    models.steps = [refusal]
    assert "Add credit" in lasting_fault(caller)


@every
def test_an_unknown_model_stops_with_the_fix(caller, models):
    models.steps = [Refusal(404, "not_found_error", "model: not found")]
    assert "ladder.rungs" in lasting_fault(caller)


TOO_LONG = Refusal(400, "invalid_request_error", "prompt is too long: 2000000 tokens > 1000000 maximum")


@both
def test_a_prompt_that_cannot_fit_stops_with_the_fix(caller, models):
    models.steps = [TOO_LONG]
    assert "longer context" in lasting_fault(caller)


@both
def test_a_model_that_reads_more_than_fits_ends_as_a_reply(caller, models):
    models.steps = [use("read", path="util.py"), TOO_LONG]
    assert caller.call(PRICE).cost_usd == pytest.approx(REPLY_USD)


@pytest.mark.parametrize(
    ("kind", "model"),
    [("claude", "haiku"), ("anthropic", "haiku"), ("google", "google:gemini-3.8-flash")]
    + [("local", f"{prefix}some/model") for prefix in ("", "openai:", "openrouter:", "ollama:", "vllm:")],
)
def test_another_server_gets_only_the_key_that_the_rung_names(caller, models, model):
    others = (
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "GEMINI_API_KEY",
        "OPENROUTER_API_KEY",
        "OLLAMA_API_KEY",
    )
    os.environ.update(dict.fromkeys(others, KEY), ANTHROPIC_CUSTOM_HEADERS=f"x-gateway: {KEY}", MINE="my-own-key\n")
    os.environ.update(OPENAI_CUSTOM_HEADERS=f"x-gateway: {KEY}")
    rung = {"model": model, "base_url": f"{models.url}/elsewhere"}
    caller.call(rung)
    caller.call({**rung, "api_key_env": "MINE"})
    assert all(sent.path.startswith("/elsewhere/") and KEY not in repr(sent) for sent in models.requests)
    assert ["my-own-key" in repr(sent.headers) for sent in models.requests] == [False, True]
