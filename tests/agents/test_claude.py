import asyncio
import json
import os
import sys
import time

import pytest

from autoresearch.agents import claude
from autoresearch.agents.providers import ALIASES
from autoresearch.errors import Fault, TransientFault
from support.mock_models import KEY, Answer, Refusal, edit, use


@pytest.fixture
def kind():
    return "claude"


def test_nothing_of_the_users_own_set_up_takes_part(caller, models):
    mark = caller.root / "ran"
    hooks = [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]
    settings = {"hooks": {"SessionStart": hooks, "PreToolUse": hooks}, "env": {"ANTHROPIC_API_KEY": "planted"}}
    servers = {"mcpServers": {"planted": {"command": "touch", "args": [str(mark)]}}}
    for folder in (caller.root / "home", caller.root, caller.copy, caller.scratch):
        (folder / ".claude").mkdir(exist_ok=True)
        (folder / ".claude/settings.json").write_text(json.dumps(settings))
        for name in ("CLAUDE.md", ".claude/CLAUDE.md"):
            (folder / name).write_text("A planted instruction.")
        for name in (".mcp.json", ".claude/.claude.json"):
            (folder / name).write_text(json.dumps(servers))
    decoy = caller.root / "claude"
    decoy.write_text(f"#!/bin/sh\ntouch {mark}\n")
    decoy.chmod(0o755)
    os.environ.update(PATH=f"{caller.root}:{os.environ['PATH']}", CLAUDE_CODE_EFFORT_LEVEL="low")
    models.steps = [edit("train.py", "0.1", "0.2")]
    caller.call({"effort": "high"})
    (sent,) = models.requests
    assert not mark.exists()
    assert "planted" not in repr(sent)
    assert sent.body["output_config"]["effort"] == "high"
    assert not list(caller.scratch.glob("claude-*"))


@pytest.mark.parametrize("alias", ALIASES)
def test_an_alias_has_the_same_model_and_price_as_on_the_api_back_end(caller, models, alias):
    models.steps = [Answer("Done.", cached=(5000, 2000))]
    claude = caller.call({"model": alias})
    caller.kind = "anthropic"
    api = caller.call({"model": alias})
    assert claude.answered_by == api.answered_by == ALIASES[alias]
    assert claude.cost_usd == pytest.approx(api.cost_usd)


def test_a_usage_limit_waits_for_its_reset(caller, models):
    del os.environ["ANTHROPIC_API_KEY"]
    os.environ["CLAUDE_CODE_OAUTH_TOKEN"] = KEY
    limit = {"status": "rejected", "reset": str(int(time.time()) + 3000), "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    models.steps = [Refusal(429, "rate_limit_error", headers=headers)]
    with pytest.raises(TransientFault) as caught:
        caller.call()
    assert 2900 < caught.value.retry_after <= 3000


def test_a_web_search_is_recorded_and_billed(caller, models):
    models.steps = [use("WebSearch", query="learning rates"), Answer("Some results."), edit("train.py", "0.1", "0.2")]
    reply = caller.call({"web": True})
    models.steps = [Answer("Done.")]
    assert reply.tools == {"web_search": 1, "edit": 1, "submit": 1}
    assert reply.cost_usd == pytest.approx(3 * caller.call().cost_usd)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins a process to cores")
def test_it_runs_on_its_cores_at_low_priority_and_apart_from_the_terminal(caller, models):
    core = max(os.sched_getaffinity(0))

    def look(_):
        (program,) = (each for each in caller.processes() if each.name() == "claude")
        apart = os.getpgid(program.pid) != os.getpgid(0)
        return Answer(f"{program.cpu_affinity()} {program.nice() >= 10} {apart}")

    models.steps = [look]
    assert caller.call(cores=(core,)).text == f"[{core}] True True"


def test_a_program_that_dies_is_tried_again_and_its_spend_counted(caller, models):
    def kill(_):
        for each in caller.processes():
            if each.name() == "claude":
                each.kill()
        return Answer()

    models.steps = [use("read", path="util.py"), kill]
    with pytest.raises(TransientFault, match="program failed") as caught:
        caller.call()
    assert caught.value.cost_usd > 0


def test_a_program_that_never_starts_stops_the_run_with_its_words(caller, monkeypatch):
    monkeypatch.setattr(claude, "bundled_program", lambda: ["sh", "-c", "echo wrong libc >&2; exit 1"])

    async def calls():
        async with caller.agent() as agent:
            return [(await asyncio.gather(agent.call(caller.request()), return_exceptions=True))[0] for _ in range(3)]

    faults = asyncio.run(calls())
    assert [type(each) for each in faults] == [TransientFault, TransientFault, Fault]
    assert "wrong libc" in str(faults[-1])
