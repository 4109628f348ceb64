from pathlib import Path

import pytest

from support.backend_caller import BackendCaller
from support.mock_models import MockModels


@pytest.fixture
def caller(kind: str, models: MockModels, tmp_path: Path, request: pytest.FixtureRequest) -> BackendCaller:
    if kind == "claude":
        request.getfixturevalue("isolated_claude")
    caller = BackendCaller(tmp_path, kind, models.url)
    caller.lay_out()
    return caller
