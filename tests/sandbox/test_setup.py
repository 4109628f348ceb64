"""Choosing a mechanism, the environment, scratch folders, and when to blame the sandbox."""

import asyncio
import subprocess
import tempfile
from pathlib import Path

import pytest

from autoresearch.config.schema import SandboxSettings
from autoresearch.errors import UsageError
from autoresearch.sandbox.grants import task_environment
from autoresearch.sandbox.mechanisms import open_sandbox
from autoresearch.sandbox.policy import Policy
from autoresearch.sandbox.refusals import explain_block
from autoresearch.sandbox.scratch import remove_scratch, scratch_folder, scratch_root
from support.confined import put, python

POLICY = Policy(Path("/scratch/copy"), Path("/project"), Path("/scratch/tmp"))


@pytest.fixture
def blocked_namespaces(tmp_path, monkeypatch):
    """A stand-in for bubblewrap that fails as the real one does in a default container."""
    put(tmp_path / "bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1").chmod(
        0o755
    )
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")


def test_nono_serves_where_namespaces_are_blocked(sandboxes, blocked_namespaces, tmp_path):
    sandboxes("nono")
    sandbox = asyncio.run(open_sandbox(SandboxSettings(), tmp_path / "scratch"))
    asyncio.run(sandbox.close())
    assert sandbox.name == "nono"


def test_no_mechanism_is_a_refusal(blocked_namespaces, tmp_path):
    with pytest.raises(UsageError, match=r"No permissions to create a namespace.*sandbox\.enabled"):
        asyncio.run(open_sandbox(SandboxSettings(mechanism="bubblewrap"), tmp_path / "scratch"))


def test_secrets_leave_the_environment_unless_named(any_bench, monkeypatch):
    for name in "ANTHROPIC_API_KEY", "NVIDIA_API_KEY", "DATABASE_URL", "https_proxy":
        monkeypatch.setenv(name, "dummy-secret")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    shown = any_bench.run("env").text
    assert "dummy-secret" not in shown and "CUDA_VISIBLE_DEVICES=1" in shown
    line = python("import os; print(os.environ['DATABASE_URL'])")
    assert "sandbox.env" in any_bench.run(line).refusal
    any_bench.configure(env=("DATABASE_URL",))
    assert any_bench.run(line).text == "dummy-secret"


def test_offline_switches(monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("WANDB_MODE", "disabled")
    offline = task_environment(SandboxSettings(), POLICY, offline=True)
    assert (offline["HF_HUB_OFFLINE"], offline["WANDB_MODE"], offline["UV_NO_SYNC"]) == ("1", "offline", "1")
    online = task_environment(SandboxSettings(env=("WANDB_MODE",)), POLICY, offline=False)
    assert "HF_HUB_OFFLINE" not in online and online["WANDB_MODE"] == "disabled"


@pytest.mark.parametrize(
    "output",
    [
        "ZeroDivisionError: division by zero",
        "FileNotFoundError: [Errno 2] No such file or directory: 'typo.csv'",
        "FileNotFoundError: [Errno 2] No such file or directory: '/no/such/place/a\0b'",
        "sh: 1: pyhton: not found",
        "sh: 1: ./train.sh: Permission denied",
        "KeyError: 'LEARNING_RATE_OF_MINE'",
        "missing PATH entry",
        "Permission denied: " + "/a" * 10_000,
    ],
    ids=lambda output: output[:20],
)
def test_ordinary_failures_are_not_blamed_on_the_sandbox(output):
    assert explain_block(output, POLICY) is None


@pytest.fixture
def own_temp(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_a_scratch_folder_is_stable_private_and_emptied(own_temp):
    folder = scratch_folder(Path("/runs/a"))
    put(folder / "left")
    assert scratch_folder(Path("/runs/a")) == folder != scratch_folder(Path("/runs/b"))
    assert not list(folder.iterdir()) and folder.stat().st_mode & 0o777 == 0o700


def test_a_planted_scratch_root_is_refused(own_temp, tmp_path):
    scratch_root().symlink_to(tmp_path)
    with pytest.raises(UsageError, match="TMPDIR"):
        scratch_folder(Path("/runs/a"))


def test_removal_copes_with_locked_folders_and_follows_no_link(tmp_path):
    outside, folder = put(tmp_path / "outside/file"), tmp_path / "scratch"
    put(folder / "a/b/file").chmod(0)
    subprocess.run(["mkdir", "-p", "d/" * 1500], cwd=folder, check=True)
    (folder / "a/link").symlink_to(outside.parent)
    outside.parent.chmod(0o500)
    for locked, mode in ("a/b", 0), ("a", 0o500), (".", 0):
        (folder / locked).chmod(mode)
    remove_scratch(folder)
    remove_scratch(folder)
    assert not folder.exists() and outside.exists() and outside.parent.stat().st_mode & 0o777 == 0o500
