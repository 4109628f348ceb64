import os
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import pytest

from support.backend_caller import BackendCaller
from support.mock_models import Answer, MockModels


@pytest.fixture
def models(tmp_path: Path) -> Iterator[MockModels]:
    """The mock provider. While it lasts, this process has none of the machine's keys or settings."""
    with (
        MockModels(Answer("Done.")) as models,
        patch.dict(os.environ, models.environment(tmp_path / "home"), clear=True),
    ):
        yield models


@pytest.fixture
def caller(kind: str, models: MockModels, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> BackendCaller:
    if kind == "claude":
        from autoresearch.agents import claude

        isolated = [*models.offline, *claude.bundled_program()]
        monkeypatch.setattr(claude, "bundled_program", lambda: isolated)
    caller = BackendCaller(tmp_path, kind, models.url)
    caller.lay_out()
    return caller
