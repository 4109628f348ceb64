import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def project(tmp_path):
    """Copies one of the projects beside these tests, to a path with a space and an accent."""
    return lambda name: Path(shutil.copytree(Path(__file__).parent / "projects" / name, tmp_path / "my café"))


@pytest.fixture
def cli(tmp_path):
    """Runs the program in a folder, with a scratch home and none of the caller's settings."""
    (tmp_path / "home").mkdir()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    base = {"HOME": str(tmp_path / "home"), "PATH": path, "OMP_NUM_THREADS": "1", "UV_OFFLINE": "1"}

    def cli(folder, *arguments, **env):
        command = [sys.executable, "-m", "autoresearch", *arguments]
        done = subprocess.run(command, cwd=folder, env=base | env, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return cli


@pytest.fixture
def search(cli, tmp_path):
    """Runs a search whose scripted agent writes these files, one set an iteration, and returns the report."""

    def search(folder, edits, *settings, **env):
        for number, files in enumerate(edits):
            for name, text in files.items():
                path = tmp_path / "edits" / str(number) / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        script = f"cp -R {shlex.quote(str(tmp_path))}/edits/$AUTORESEARCH_ITERATION/. . && echo A scripted edit."
        plain = ["overlap=false", "repairs=0", "postmortem=false", "tune=false", "keep=greedy", "final_runs=1"]
        flags = [f"--set={each}" for each in (f"agent.command={script}", *(f"search.{s}" for s in plain), *settings)]
        cli(folder, "run", "--agent=command", f"--iterations={len(edits)}", *flags, **env)
        report = json.loads(cli(folder, "report", "--format=json"))
        return report | {"outcomes": [iteration["outcome"] for iteration in report["iterations"]]}

    return search
