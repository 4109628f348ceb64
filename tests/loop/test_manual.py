"""A person, or an outside agent over MCP, in the driver's seat."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters

from support.project import until


def test_try_judges_the_folder_and_stop_measures_the_result(project):
    project.configure(search=None, agent=None, limits={"iterations": 4})
    project.write("task.sh", "level=1 # tune: 1..9\necho score: $level\n")
    assert "autoresearch try" in project.cli("run", "--manual")

    project.write("task.sh", "level=1 # tune: 1..9\necho score: $((level + 10))\n")
    assert "keep" in project.cli("try", "-m", "Add ten")
    assert json.loads(project.cli("try", "-m", "Again", "--json"))["outcome"] == "no_change"
    tuned = json.loads(project.cli("try", "--tune", "--json"))
    assert tuned["outcome"] == "keep" and "apply --reset" in tuned["next"]
    project.write("task.sh", "echo score: 0.5\n")
    assert "apply --reset" in project.cli("try", "-m", "A [bold]bad[/bold] idea")
    assert "limit of 4" in project.cli("try", "-m", "One too many", status=2)

    project.cli("steer", "Think bigger")
    prompt = project.cli("status", "--prompt")
    assert all(text in prompt for text in ("level + 10", "A [bold]bad[/bold] idea", "Think bigger"))
    project.cli("apply", "--reset")
    assert "level + 10" in (project.path / "task.sh").read_text()
    assert [path.read_text() for path in project.path.glob(".autoresearch/runs/*/replaced/*/task.sh")] == [
        "echo score: 0.5\n"
    ]

    project.cli("stop")
    report = project.report()
    assert (report["status"], report["final"]["value"], report["cost_usd"]) == ("finished", tuned["value"], 0)


def test_a_real_mcp_client_drives_a_run_and_is_answered_while_an_evaluation_goes_on(project):
    gate = project.outside / "gate"
    project.configure(search={"final_runs": 1}, sandbox={"read": [str(project.outside)]})
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "autoresearch", "mcp"], cwd=project.path, env=project.env
    )

    async def drive():
        async with Client(server) as client:

            async def ask(tool, **arguments):
                answer = await client.call_tool(tool, {"wait_seconds": 0.2, **arguments}, read_timeout_seconds=60)
                return answer.structured_content

            async def finished(tool, **arguments):
                answer = await ask(tool, **arguments)
                while answer["status"] == "running":
                    answer = await ask("wait")
                return answer

            refusal = await client.call_tool("prompt")
            assert refusal.is_error and "no run" in refusal.content[0].text
            assert (await finished("start"))["baseline"] == 0
            assert "echo score: 0" in (await client.call_tool("prompt")).content[0].text
            project.write("task.sh", "echo score: 2\n")
            assert (await finished("try_edit", message="Two"))["outcome"] == "keep"
            project.write("task.sh", f"until [ -e {gate} ]; do sleep 0.05; done; echo score: 1\n")
            assert (await ask("try_edit", message="One"))["status"] == "running"
            await asyncio.to_thread(until, lambda: len(project.events("evaluation_started")) == 3)
            assert (await ask("wait"))["status"] == "running"
            gate.touch()
            assert (await finished("wait"))["outcome"] == "discard"
            assert (await client.call_tool("reset")).structured_content["changed"] == ["task.sh"]
            return await finished("stop")

    assert asyncio.run(drive())["final"]["value"] == 2


def test_trying_again_after_a_kill_gives_the_verdict_of_the_same_iteration(project):
    gate = project.outside / "gate"
    project.configure(sandbox={"read": [str(project.outside)]})
    project.cli("run", "--manual")
    project.write("task.sh", f"until [ -e {gate} ]; do sleep 0.05; done; echo score: 1\n")
    killed = project.spawn("try", "-m", "Wait")
    until(lambda: len(project.events("evaluation_started")) == 2)
    killed.kill()
    killed.communicate()
    gate.touch()
    assert "Iteration 0: keep" in project.cli("try", "-m", "Wait") and project.outcomes() == ["keep"]
