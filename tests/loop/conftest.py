import os
import selectors
import time

import pytest

from support.project import Project
from support.simulation import Clock


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(time, "time", lambda: clock.now)
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    yield clock
    selectors.DefaultSelector.close(clock)
