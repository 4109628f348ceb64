import os
import tempfile
from pathlib import Path

import pytest

from autoresearch.sandbox.home import MOVED_BY
from support.confined import Bench, settings_for

CONFINING = ["bubblewrap", "nono"]


@pytest.fixture
def make_bench(sandboxes, tmp_path, monkeypatch):
    def make(name):
        sandbox, scratch = sandboxes(name)
        home, slot = tmp_path / "home", Path(tempfile.mkdtemp(dir=scratch))
        project = home / "work" / "mon projet été"
        for folder in project, slot / "copy", slot / "tmp":
            folder.mkdir(parents=True)
        rustup = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
        for variable in MOVED_BY:
            monkeypatch.delenv(variable, raising=False)
        monkeypatch.setenv("RUSTUP_HOME", rustup)
        monkeypatch.setenv("HOME", str(home))
        return Bench(sandbox, project, home, slot / "copy", slot / "tmp", settings_for(name))

    return make


@pytest.fixture(params=CONFINING)
def bench(request, make_bench):
    return make_bench(request.param)


@pytest.fixture(params=[*CONFINING, "off"])
def any_bench(request, make_bench):
    return make_bench(request.param)
