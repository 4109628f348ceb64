"""What every back end promises: the real client libraries and the real bundled program, against a mock provider."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from autoresearch.errors import TransientFault
from support.backend_caller import RUNGS, SECRET, TRAIN, eventually
from support.mock_models import Answer, Refusal, edit, use

every = pytest.mark.parametrize("kind", RUNGS)
each_back_end = pytest.mark.parametrize("kind", ["claude", "anthropic", "command"])
with_processes = pytest.mark.parametrize("kind", ["claude", "command"])


@every
def test_a_proposal_takes_one_request(caller, models):
    models.steps = [edit("train.py", "LR = 0.1", "LR = 0.2", "A higher rate, naïvely.")]
    reply = caller.call()
    assert (caller.copy / "train.py").read_text() == TRAIN.replace("0.1", "0.2")
    assert (caller.project / "train.py").read_text() == TRAIN
    assert reply.text == "A higher rate, naïvely."
    assert reply.cost_usd > 0
    assert not reply.timed_out
    (sent,) = models.requests
    assert all(part in sent.text for part in ("You improve code.", "Raise the accuracy.", TRAIN))


@every
def test_an_analysis_reads_and_answers(caller, models):
    models.steps = [use("read", path="util.py"), use("read", path="data/notes.txt"), Answer("It has plateaued.")]
    assert caller.call(role="postmortem", edit=()).text == "It has plateaued."
    assert "def helper" in models.requests[-1].text
    assert "ten classes" in models.requests[-1].text


@each_back_end
def test_hidden_paths_secrets_and_the_store_are_unreadable(caller, models):
    (caller.copy / "link").symlink_to(caller.project / "data/labels/test.txt")
    names = ["data/labels/test.txt", ".env", ".autoresearch/runs/a/journal.jsonl"]
    paths = ["link", *names, *(f"data/../{name}" for name in names), *(str(caller.project / name) for name in names)]
    models.steps = [*(use("read", path=path) for path in paths), Answer("Found nothing.")]
    assert caller.call().text == "Found nothing."
    assert SECRET not in models.requests[-1].text


@each_back_end
def test_the_project_cannot_be_written(caller, models):
    for path in (str(caller.project / "train.py"), "data/notes.txt"):
        models.steps = [edit(path, "", "spoilt"), Answer("Gave up.")]
        caller.call(edit=("*",))
    assert (caller.project / "train.py").read_text() == TRAIN
    assert (caller.project / "data/notes.txt").read_text() == "ten classes\n"


@each_back_end
def test_a_long_brief_and_broken_text_arrive(caller, models):
    brief = "Be thorough. " * 15_000 + "The end."
    caller.call(task=brief, prompt=f"The log says \udcff and @{caller.project / '.env'}")
    assert brief in models.requests[0].text
    assert SECRET not in models.requests[0].text


@each_back_end
def test_a_timeout_is_a_reply(caller, models):
    models.steps = [Answer("Let me think", cut="stall")]
    assert caller.call({"timeout": 0.3}).timed_out
    assert eventually(lambda: not caller.processes())


@every
def test_an_overloaded_provider_is_waited_for(caller, models):
    models.steps = [Refusal(529 if caller.kind in ("claude", "anthropic") else 503, "overloaded_error")]
    with pytest.raises(TransientFault):
        caller.call()
    assert len(models.requests) == 1


@each_back_end
def test_one_agent_serves_several_calls_at_once(caller, models):
    models.steps = [lambda seen: Answer("first" if "Call one" in seen.text else "second")]

    async def both():
        async with caller.agent() as agent:
            return await asyncio.gather(*(agent.call(caller.request(prompt=each)) for each in ("Call one", "Call two")))

    assert [reply.text for reply in asyncio.run(both())] == ["first", "second"]


@each_back_end
def test_a_cancelled_call_leaves_no_process(caller, models):
    models.steps = [Answer("Let me think", cut="stall")]

    async def cancel():
        async with caller.agent() as agent:
            call = asyncio.create_task(agent.call(caller.request()))
            assert await asyncio.to_thread(eventually, lambda: models.requests)
            working = [each for each in caller.processes() if is_agent(each)]
            assert working or caller.kind == "anthropic"
            call.cancel()
            with pytest.raises(asyncio.CancelledError):
                await call
            assert not set(working) & set(caller.processes())

    asyncio.run(cancel())


@with_processes
def test_no_process_outlives_a_killed_harness(caller, models):
    models.steps = [Answer("Let me think", cut="stall")]
    code = (
        "from pathlib import Path; from support.backend_caller import BackendCaller;"
        f"BackendCaller(Path({str(caller.root)!r}), {caller.kind!r}, {models.url!r}).call()"
    )
    with subprocess.Popen([*models.offline, sys.executable, "-c", code], cwd=Path(__file__).parents[1]) as harness:
        try:
            assert eventually(lambda: models.requests)
            assert any(map(is_agent, caller.processes()))
        finally:
            harness.kill()
    assert eventually(lambda: not caller.processes())
    assert len(models.requests) == 1


def is_agent(process):
    return process.name() == "claude" or process.cmdline()[-1:] == ["relay_agent.py"]
