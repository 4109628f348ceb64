"""An agent's `shell` and `trial` are confined as the task is, under each mechanism."""

import os
import shlex
import socket
import sys
import time

import psutil
import pytest

from support.confined import cat, overwrite, put, python
from support.mock_models import KEY, change, submit, use
from support.project import Project
from support.scripted_run import answers, run_with, shell

SECRET = "dummy-secret"


@pytest.fixture(params=["bubblewrap", "nono"])
def project(request, sandboxes, tmp_path, models):
    sandboxes(request.param)  # skips one that does not work here
    project = Project(tmp_path / "root")
    project.sandbox = {"mechanism": request.param}
    project.configure(sandbox=project.sandbox)
    return project


def through(tool, line):
    """The steps that run a line of shell code with this tool."""
    return [shell(line)] if tool == "shell" else [change("task.sh", "", f"{line}\necho score: 1\n"), use("trial")]


both_tools = pytest.mark.parametrize("tool", ["shell", "trial"])


@both_tools
def test_hidden_paths_secrets_the_store_and_keys_are_out_of_reach(project, models, tool):
    closed = [put(project.path / name) for name in ("labels/test.txt", ".env")]
    closed += [put(project.outside / "private.txt"), put(project.root.parent / "home/.ssh/id_rsa")]
    project.write(".gitignore", "data/\n")
    project.write("data/rows.csv", "public rows\n")
    project.configure(task={"hidden": ["labels/"]}, sandbox=project.sandbox)
    looks = [*map(cat, closed), "cat labels/test.txt .env data/rows.csv", f"cat {project.path}/.autoresearch/runs/*/j*"]
    line = "; ".join([*looks, "env", f"cat /proc/{os.getpid()}/environ", "true"])
    run_with(project, models, *through(tool, f"({line}) 2>/dev/null | grep -av ^[A-Z_]*PATH"), submit())
    seen = answers(models)[-1]
    assert "public rows" in seen and "AUTORESEARCH_BUDGET=300" in seen
    assert not any(text in seen for text in (SECRET, KEY, "run_started"))


@both_tools
def test_there_is_no_network_and_nothing_of_the_users_can_be_written(project, models, tool):
    project.write(".gitignore", "data/\n")
    mine = [put(project.path / "data/rows.csv"), put(project.outside / "mine.txt"), project.path / "task.sh"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = python(f"import socket; socket.create_connection({server.getsockname()}, 5); print('connec' + 'ted')")
        before = project.files()
        line = "; ".join([*(f"({overwrite(path)})" for path in [*mine, "data/rows.csv"]), connect, "echo fini''shed"])
        run_with(project, models, *through(tool, line), submit())
    assert "finished" in answers(models)[-1] and "connected" not in answers(models)[-1]
    assert project.files() == before and mine[1].read_text() == SECRET


@both_tools
def test_no_process_outlives_its_command(project, models, tool):
    seconds = f"600.{time.time_ns()}"

    def count(_):
        left.extend(each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds])
        return submit()

    left = []
    run_with(project, models, *through(tool, f"setsid sleep {seconds} >/dev/null 2>&1 & sleep 0.1; echo began"), count)
    assert "began" in answers(models)[-1] and not left


def test_what_is_granted_to_the_task_is_not_the_shells_to_write_or_if_secret_to_read(project, models):
    put(project.path / ".env")
    login = put(project.root.parent / "home/.aws/config")
    (shared := project.outside / "shared").mkdir()
    os.environ |= {"MY_TOKEN": SECRET, "ALIAS": f"Bearer {KEY}", "DATA_SET": "small"}
    grants = {
        "read": [".env", "~/.aws"],
        "write": [str(shared)],
        "env": ["MY_TOKEN", "ANTHROPIC_API_KEY", "ALIAS", "DATA_SET"],
    }
    project.configure(sandbox=project.sandbox | grants)
    line = f"env; cat .env {project.path}/.env {login}; {overwrite(shared / 'answers')}"
    run_with(project, models, shell(line), use("read", path=".env"), submit())
    seen = "".join(answers(models))
    assert "DATA_SET=small" in seen and SECRET not in seen and KEY not in seen and "Put back" not in seen
    assert not list(shared.iterdir())


def test_naming_a_folder_of_programs_does_not_grant_it_and_the_tasks_own_are_there(project, models):
    for name in "mine", "other":
        put(project.outside / name / "lib/data.txt", f"{name}-data")
        put(project.outside / name / "bin/tool", "#!/bin/sh\nexit 0\n").chmod(0o755)
    project.configure(task={"build": f"{project.outside}/mine/bin/tool"}, sandbox=project.sandbox)
    line = f"{project.outside}/other/bin/tool; cat {project.outside}/mine/lib/* {project.outside}/other/lib/data.txt"
    run_with(
        project, models, shell(f"{line}; {shlex.quote(sys.executable)} -c 'import numpy'; echo status $?"), submit()
    )
    (seen,) = answers(models)
    assert "mine-data" in seen and "other-data" not in seen and "status 0" in seen


def test_work_in_the_shell_or_a_trial_reaches_an_evaluation_only_as_the_diff(project, models):
    project.configure(task={"cache": ["build/"]}, sandbox=project.sandbox)
    places = ["build/x", "scratch.txt", "$TMPDIR/x", "$HOME/x", "$AUTORESEARCH_OUT/x", "$AUTORESEARCH_NOTES/x"]
    writes = "; ".join(f"echo 50 > {place}" for place in places)
    reads = f'echo "echo score: \\$(cat {" ".join(places)} 2>/dev/null || echo 1)" > task.sh'
    steps = [*through("trial", "echo 50 > build/x"), shell(f"{writes}; {reads}; sh task.sh"), submit()]
    run = run_with(project, models, *steps)
    assert "score: 50" in answers(models)[-1] and run.summary()["iterations"][0]["value"] == 1


def test_a_trial_never_scores_the_test_split(project, models):
    project.write("score.sh", "echo scoring $AUTORESEARCH_SPLIT; echo score: 3\n")
    project.configure(task={"score": "sh score.sh", "holdout": True}, sandbox=project.sandbox)
    run = run_with(project, models, use("trial"), submit())
    assert "scoring val" in answers(models)[0] and "scoring test" not in answers(models)[0]
    assert not list(run.folder.path.glob("logs/*.test.log"))
