"""What a call's input costs: ours, against the SDK's default agent with its own prompt and tools.

All sides are real programs, talking to a scripted mock; no model runs. The default agent gets the same words less the
editable file, and takes its shortest way. The provider's cache is simulated from the marks in each request.
"""

import asyncio
import json
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from claude_agent_sdk import ClaudeAgentOptions, query

from autoresearch.agents.claude import bundled_program
from autoresearch.agents.cost import CHARS_PER_TOKEN
from support import worked_call as work
from support.mock_models import Answer, MockModels, Seen, edit, together, use
from support.model_wire import Json
from support.project import Project

# Anthropic's prices, as multiples of that of plain input.
READ, WRITE = 0.1, {"5m": 1.25, "1h": 2.0}
ONE_STEP = (work.WRONG[0], work.WRONG[1].replace(*work.MENDED))


def blocks(body: Json) -> Iterator[Json]:
    """In the order that the cache takes them. The program's billing line is not a part of the prompt."""
    yield from body["tools"]
    yield from (each for each in body["system"] if not each["text"].startswith("x-anthropic-billing-header"))
    for content in (message["content"] for message in body["messages"]):
        yield from [{"type": "text", "text": content}] if isinstance(content, str) else content


def input_cost(requests: list[Seen], cache: set[tuple[str, ...]]) -> float:
    """In tokens of plain input. A prefix that ends at a mark is written, and one that has been written is read."""
    cost = 0.0
    for body in (each.body for each in requests):
        parts = [dict(block) for block in blocks(body)]
        marks = [block.pop("cache_control", None) for block in parts]
        marks[-1] = marks[-1] or body.get("cache_control")
        texts = tuple(json.dumps(block, sort_keys=True) for block in parts)
        known = max((end for end in range(len(texts) + 1) if texts[:end] in cache), default=0)
        for place, text in enumerate(texts):
            mark = next(filter(None, marks[place:]), None)
            price = READ if place < known else WRITE[mark.get("ttl", "5m")] if mark else 1.0
            cost += price * len(text) / CHARS_PER_TOKEN
        cache |= {texts[: place + 1] for place, mark in enumerate(marks) if mark}
    return cost


def first_and_later(requests: list[Seen]) -> tuple[float, float]:
    """With an empty cache, and with the tools and the system prompt still cached from an earlier call."""
    cache: set[tuple[str, ...]] = set()
    first = input_cost(requests, cache)
    shared = len(list(blocks(requests[0].body | {"messages": []})))
    return first, input_cost(requests, {prefix for prefix in cache if len(prefix) <= shared})


def ours(project: Project, backend: str, steps: list[Answer]) -> list[Seen]:
    with MockModels(*steps) as models:
        project.env |= models.environment(project.root / "home")
        settings = ('ladder.rungs=["sonnet/high"]', "search.remember=false")
        flags = [f"--agent={backend}", "--iterations=1", *(f"--set={each}" for each in settings)]
        project.cli("run", *flags, prefix=models.offline)
    assert len(models.requests) == len(steps) and project.outcomes() == ["keep"]
    return models.requests


async def default(project: Project, words: str, steps: list[Answer]) -> list[Seen]:
    home = project.root / "home"
    with MockModels(*steps) as models:
        launcher = home / "claude"
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*models.offline, *bundled_program()])} "$@"\n')
        launcher.chmod(0o700)
        options = ClaudeAgentOptions(
            cli_path=launcher,
            cwd=project.path,
            model="sonnet",
            effort="high",
            system_prompt={"type": "preset", "preset": "claude_code"},
            permission_mode="acceptEdits",
            allowed_tools=["Bash"],
        )
        with patch.dict(os.environ, models.environment(home), clear=True):
            async for _ in query(prompt=words, options=options):
                pass
    assert len(models.requests) == len(steps) and ONE_STEP[1] in (project.path / "primes.py").read_text()
    return models.requests


def default_steps(path: str) -> dict[str, list[Answer]]:
    def change(old: str, new: str) -> Answer:
        return use("Edit", file_path=path, old_string=old, new_string=new)

    read, answer, tests = (
        use("Read", file_path=path),
        Answer(work.EXPLANATION),
        use("Bash", command=work.TASK["checks"]),
    )
    profile, trial = together(read, use("Bash", command=work.PROFILE)), use("Bash", command=work.TASK["run"])
    return {
        "one edit": [read, change(*ONE_STEP), answer],
        "worked call": [profile, change(*work.WRONG), tests, change(*work.MENDED), tests, trial, answer],
    }


def main(root: Path) -> None:
    print("| script | agent | requests | first call | later calls | against the default |\n" + "|---" * 6 + "|")
    for script, steps in ("worked call", work.CALL), ("one edit", [edit("primes.py", *ONE_STEP, work.EXPLANATION)]):
        project = Project(root / script.replace(" ", "-"))
        work.lay_out(project)
        project.configure(task=work.TASK, search=None)
        project.cli("run", "--manual")
        words = re.sub(r"(?s)^.*?(?=# The task)|# The editable files.*?(?=# Where)", "", project.load().prompt())
        sides = {backend: ours(project, backend, steps) for backend in ("claude", "api")}
        theirs = asyncio.run(default(project, words, default_steps(str(project.path / "primes.py"))[script]))
        for name, requests in {**sides, "SDK default": theirs}.items():
            costs = first_and_later(requests)
            ratios = ", ".join(f"{a / b:.2f}" for a, b in zip(costs, first_and_later(theirs), strict=True))
            print(f"| {script} | {name} | {len(requests)} | {costs[0]:,.0f} | {costs[1]:,.0f} | {ratios} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
