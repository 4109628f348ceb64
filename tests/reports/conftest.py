import threading

import pytest

from autoresearch.reports.web.server import RunsServer


@pytest.fixture
def site(tmp_path):
    """`ui`, serving the project in `tmp_path`."""
    with RunsServer(tmp_path, 0) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()
