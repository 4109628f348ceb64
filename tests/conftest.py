import asyncio
import os
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import pytest

from autoresearch.errors import UsageError
from autoresearch.sandbox.mechanisms import open_sandbox
from autoresearch.sandbox.scratch import remove_scratch, scratch_folder
from support.confined import settings_for
from support.mock_models import Answer, MockModels


@pytest.fixture(scope="session")
def sandboxes(tmp_path_factory):
    """Gives each mechanism's sandbox and scratch folder, opened once."""
    opened = {}

    def get(name):
        if name not in opened:
            scratch = scratch_folder(tmp_path_factory.mktemp(name))
            try:
                opened[name] = asyncio.run(open_sandbox(settings_for(name), scratch)), scratch
            except UsageError as error:
                remove_scratch(scratch)
                pytest.skip(str(error))
        return opened[name]

    yield get
    for sandbox, scratch in opened.values():
        asyncio.run(sandbox.close())
        remove_scratch(scratch)


@pytest.fixture
def models(tmp_path: Path) -> Iterator[MockModels]:
    """The mock provider. While it lasts, this process has none of the machine's keys or settings."""
    with (
        MockModels(Answer("Done.")) as models,
        patch.dict(os.environ, models.environment(tmp_path / "home"), clear=True),
    ):
        yield models


@pytest.fixture
def isolated_claude(models, monkeypatch):
    """The bundled program, started where only the mock can be reached."""
    from autoresearch.agents import claude

    isolated = [*models.offline, *claude.bundled_program()]
    monkeypatch.setattr(claude, "bundled_program", lambda: isolated)
