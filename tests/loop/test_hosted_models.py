"""Whole runs in which the real Claude program talks to a scripted mock. No model is behind it."""

import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.fashion import TO_A_CNN
from support.mock_models import Answer, MockModels, Refusal, edit
from support.project import finish, until

# Each look at this clock takes 20 ms, so a budget buys the same number of training steps on any machine.
COUNTED_CLOCK = """import itertools, types
time = types.SimpleNamespace(monotonic=itertools.count(0, 0.02).__next__)
"""


def talking_to(models, project):
    project.env |= models.environment(project.root / "home")
    return {"prefix": models.offline}


def test_an_overloaded_provider_is_waited_for_and_a_refused_key_stops_the_run_resumably(project):
    project.configure(agent=None, limits={"iterations": 2})
    refused = Refusal(401, "authentication_error", "invalid x-api-key")
    with MockModels(Refusal(529, "overloaded_error"), edit("task.sh", "0", "1"), refused) as models:
        output = project.cli("run", status=1, **talking_to(models, project))
        assert "ANTHROPIC_API_KEY" in output
        assert (project.report()["status"], project.outcomes()) == ("failed", ["keep"])
        models.steps[:] = [edit("task.sh", "1", "2")]
        project.cli("resume", **talking_to(models, project))
    assert project.outcomes() == ["keep"] * 2 and project.report()["cost_usd"] > 0


def test_no_login_no_credit_and_a_usage_limit(project):
    project.configure(agent=None, limits={"iterations": 1})
    with MockModels(Refusal(400, "invalid_request_error", "Your credit balance is too low.")) as models:
        options = talking_to(models, project)
        assert "Add credit" in project.cli("run", status=1, **options)
        key = project.env.pop("ANTHROPIC_API_KEY")
        assert "ANTHROPIC_API_KEY" in project.cli("resume", status=1, **options)

        project.env["CLAUDE_CODE_OAUTH_TOKEN"] = key
        limit = {"status": "rejected", "reset": str(int(time.time()) + 3000), "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
        models.steps[:] = [Refusal(429, "rate_limit_error", headers=headers)]
        run = project.spawn("resume", **options)
        until(lambda: project.events("noticed"))
        project.cli("stop")
        assert re.search("Waiting (49|50)m", finish(run)) and project.outcomes() == []


def test_the_claude_program_does_not_outlive_a_killed_harness(project):
    project.configure(agent=None)
    with MockModels(Answer("Thinking", cut="stall")) as models:
        run = project.spawn("run", **talking_to(models, project))
        until(lambda: models.requests)
        run.kill()
        finish(run, -9)
        until(lambda: not project.processes())


@pytest.mark.skipif(not Path("/usr/share/datasets/fashion-mnist").is_dir(), reason="needs dataset-fashion-mnist")
def test_fashion_mnist_goes_from_a_linear_model_to_a_cnn_on_the_real_data(project):
    project.path /= "fashion"
    project.env["OMP_NUM_THREADS"] = "1"  # other tests are using the other cores
    subprocess.run(
        [sys.executable, "-m", "autoresearch", "init", project.path, "--example", "fashion-mnist"], check=True
    )
    script = (project.path / "train.py").read_text()
    assert "import time\n" in script
    project.write("train.py", script.replace("import time\n", COUNTED_CLOCK))
    settings = ["task.budget=3s", "task.timeout=4m", "search.keep=greedy", "search.final_runs=0", "search.seed=0"]
    with MockModels(TO_A_CNN) as models:
        project.cli("run", "--iterations", 1, *(f"--set={each}" for each in settings), **talking_to(models, project))
    report = project.report()
    # So few steps promise little; `benchmarks.installed` gives the CNN a real budget.
    assert project.outcomes() == ["keep"] and report["best"]["value"] > report["baseline"] > 0.6
    assert project.load().state.calls[0].end.tools == {"edit": 1, "submit": 1}
