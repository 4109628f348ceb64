import pytest

from support.folders import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def meddling_git(tmp_path, monkeypatch):
    """Global settings with no identity, and a hook, a monitor and a signer that each leave the returned file."""
    trace = tmp_path / "meddled"
    hooks = tmp_path / "hooks"
    hooks.mkdir()
    for name in ("pre-commit", "post-commit", "post-index-change", "reference-transaction", "fail"):
        (hooks / name).write_text(f"#!/bin/sh\ntouch {trace}\nexit 1\n")
        (hooks / name).chmod(0o755)
    (tmp_path / "gitconfig").write_text(
        f"[core]\nhooksPath = {hooks}\nfsmonitor = {hooks}/fail\nautocrlf = true\n[user]\nuseConfigOnly = true\n"
        f"[commit]\ngpgSign = true\n[gpg]\nprogram = {hooks}/fail\n"
        f'[filter "lfs"]\nclean = {hooks}/fail\nrequired = true\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    for role in ("AUTHOR", "COMMITTER"):
        for part in ("NAME", "EMAIL"):
            monkeypatch.delenv(f"GIT_{role}_{part}", raising=False)
    return trace
