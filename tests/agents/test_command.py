import asyncio
import os

import pytest

from autoresearch.agents.command import KEPT_BYTES
from autoresearch.errors import Fault, TransientFault, UsageError


@pytest.fixture
def kind():
    return "command"


def test_it_has_the_users_environment_and_ours(caller):
    os.environ["MY_API_KEY"] = "mine"
    line = "echo $MY_API_KEY $AUTORESEARCH_ROLE $AUTORESEARCH_MODEL $AUTORESEARCH_EFFORT $AUTORESEARCH_ITERATION"
    reply = caller.call({"command": f"{line}; touch ~/state", "model": "big", "effort": "low"}, role="repair")
    assert (reply.text, reply.cost_usd) == ("mine repair big low 7", None)
    assert (caller.root / "home/state").exists()


@pytest.mark.parametrize(
    ("last", "cost"),
    [
        ('{"cost_usd": 0.05, "tokens": 3}\\r\\n\\n', 0.05),
        ('{"cost_usd": 0}', 0.0),
        ('{"cost_usd": -1}', None),
        ('{"cost_usd": NaN}', None),
        ('{"cost_usd": true}', None),
        ("[0.05]", None),
    ],
)
def test_only_a_sound_last_line_is_a_cost(caller, last, cost):
    reply = caller.call({"command": f"printf 'Why.\\n{last}'"})
    assert reply.cost_usd == cost
    assert (reply.text == "Why.") == (cost is not None)


def test_endless_and_broken_output_is_bounded(caller):
    reply = caller.call({"command": """yes | head -c 5000000; printf '\\377\\n{"cost_usd": 2}'"""}, prompt="x" * 10**6)
    assert len(reply.text) <= KEPT_BYTES
    assert (reply.text[-1], reply.cost_usd) == ("\ufffd", 2)


def test_three_failures_stop_a_command_that_has_never_worked_and_one_that_has_is_waited_for(caller):
    line = """[ "$(tail -c 2)" = ok ] || { echo '{"cost_usd": 0.5}'; echo 'please log in' >&2; exit 3; }"""

    async def calls():
        seen = []
        async with caller.agent() as agent:
            for prompt in ("no", "no", "no", "ok", "no", "no", "no", "no"):
                try:
                    seen.append(await agent.call(caller.request({"command": line}, prompt=prompt)))
                except Fault as fault:
                    seen.append(fault)
        return seen

    seen = asyncio.run(calls())
    assert [isinstance(each, TransientFault) for each in seen] == [True, True, False, False, *[True] * 4]
    assert str(seen[2]).endswith("\nplease log in")
    assert (seen[0].retry_after, seen[0].cost_usd, seen[-1].cost_usd) == (1, 0.5, 0.5)
    assert seen[-1].retry_after is None, "so the loop waits longer each time"


@pytest.mark.parametrize(
    ("said", "lasts"), [("Error: 401 Unauthorized", True), ("Invalid API key", True), ("a.py, line 401: 429", False)]
)
def test_a_refused_key_stops_at_once(caller, said, lasts):
    with pytest.raises(Fault) as caught:
        caller.call({"command": f"echo '{said}' >&2; exit 1"})
    assert isinstance(caught.value, TransientFault) != lasts


def test_a_missing_program_stops_the_run_at_once(caller):
    with pytest.raises(Fault, match=r"(?s)agent\.command.*not found") as caught:
        caller.call({"command": "no-such-agent --yes"})
    assert not isinstance(caught.value, TransientFault)
    with pytest.raises(UsageError, match=r"agent\.command"):
        caller.call({"command": None})
