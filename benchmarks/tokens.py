"""Input sent for one proposal: ours, against the SDK's default prompt and tools reading the file itself.

Both sides are the real bundled Claude program, talking to a scripted mock; no model runs. The figure is the size of
the request bodies that the mock receives. Ours come from a real `autoresearch run` on the digits example. The default
agent gets the same words less the file, and takes its shortest way: read, edit, answer.
"""

import asyncio
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from claude_agent_sdk import ClaudeAgentOptions, query

from autoresearch.agents.claude import bundled_program

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.mock_models import Answer, MockModels, Seen, edit, use

ITERATIONS = 11  # by the last, the prompt holds all the ten iterations that it shows in full
ANCHOR = "import numpy as np\n"
EXPLANATION = "Add a constant.\n" + "This sentence stands in for a model's reasons. " * 20
SETTINGS = ("task.budget=0.3s", "search.tune=false", "search.overlap=false", "search.postmortem=false")


def our_requests(project: Path, home: Path) -> list[Seen]:
    edits = [edit("train.py", ANCHOR, f"{ANCHOR}EDIT_{number} = 1\n", EXPLANATION) for number in range(ITERATIONS)]
    with MockModels(*edits) as models:
        settings = [f"--set={each}" for each in (*SETTINGS, "search.final_runs=0", 'ladder.rungs=["sonnet/high"]')]
        for words in (["init", "--example=digits"], ["run", "--agent=claude", f"--iterations={ITERATIONS}", *settings]):
            command = [*models.offline, sys.executable, "-m", "autoresearch", *words]
            subprocess.run(command, cwd=project, env=models.environment(home), stdout=subprocess.DEVNULL, check=True)
    assert len(models.requests) == ITERATIONS, "each proposal should be one request"
    return models.requests


async def default_requests(ours: Seen, project: Path, home: Path) -> list[Seen]:
    task, prompt = (block["text"] for block in ours.body["messages"][0]["content"])
    prompt, cut = re.subn(r"(?s)# The editable files.*?(?=# Where the run stands)", "", prompt)
    assert cut == 1, "the prompt's headings have changed"
    path = str(project / "train.py")
    change = use("Edit", file_path=path, old_string=ANCHOR, new_string=f"{ANCHOR}EDIT = 1\n")
    with MockModels(use("Read", file_path=path), change, Answer(EXPLANATION)) as models:
        launcher = home / "claude"
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*models.offline, *bundled_program()])} "$@"\n')
        launcher.chmod(0o700)
        options = ClaudeAgentOptions(
            cli_path=launcher,
            cwd=project,
            model="sonnet",
            effort="high",
            system_prompt={"type": "preset", "preset": "claude_code"},
            permission_mode="acceptEdits",
        )
        before = Path(path).read_text()
        with patch.dict(os.environ, models.environment(home), clear=True):
            async for _ in query(prompt=f"{task}\n\n{prompt}", options=options):
                pass
    assert Path(path).read_text() != before, "the default agent should have made its edit"
    Path(path).write_text(before)
    return models.requests


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project, home = Path(folder, "digits"), Path(folder, "home")
        project.mkdir()
        requests = our_requests(project, home)
        print("| proposal | ours (1 request) | SDK defaults (requests) | ratio |\n|---|---|---|---|")
        for name, ours in (("first", requests[0]), ("with ten iterations of history", requests[-1])):
            default = asyncio.run(default_requests(ours, project, home))
            size, total = ours.size / 1000, sum(each.size for each in default) / 1000
            print(f"| {name} | {size:.1f} kB | {total:.1f} kB ({len(default)}) | {size / total:.3f} |")


if __name__ == "__main__":
    main()
