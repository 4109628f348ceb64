"""An outside agent that drives a manual run over MCP."""

import asyncio
import sys

from mcp import Client, StdioServerParameters

from support.project import Project, until


def test_a_real_mcp_client_drives_a_run_and_is_answered_while_an_evaluation_goes_on(tmp_path):
    project = Project(tmp_path)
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
            tried = await finished("trial", seconds=1)
            assert (tried["value"], tried["budget"], tried["log_tail"]) == (2, 1, "[run]\nscore: 2")
            assert (await finished("try_edit", message="Two"))["outcome"] == "keep"
            project.write("task.sh", f"until [ -e {gate} ]; do sleep 0.05; done; echo score: 1\n")
            assert (await ask("try_edit", message="One"))["status"] == "running"
            await asyncio.to_thread(until, lambda: len(project.events("evaluation_started")) == 4)
            assert (await ask("wait"))["status"] == "running"
            gate.touch()
            assert (await finished("wait"))["outcome"] == "discard"
            assert (await client.call_tool("reset")).structured_content["changed"] == ["task.sh"]
            assert "+until" in (await client.call_tool("show", {"iteration": 1})).structured_content["Diff"]
            await client.call_tool("reset", {"iteration": 1})
            assert "until" in (project.path / "task.sh").read_text()
            return await finished("stop")

    assert asyncio.run(drive())["final"]["value"] == 2
