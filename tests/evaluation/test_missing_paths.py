"""Evaluations never start to see a folder that was missing when the run began, since an agent may have made it."""

import tempfile
from pathlib import Path

import pytest

from support.confined import put

pytestmark = pytest.mark.parametrize("mechanism", ["bubblewrap", "nono"])


@pytest.fixture
def check(project, sandboxes, mechanism):
    def check(file, named=None, **options):
        """Plants a file after the baseline. It is out of sight then and after a resume, but not in a new run."""
        task, edit = project(**options), f"cat {named or file} || echo score: 0"
        assert task.evaluate(edit, purpose="baseline", first_run=True).value == 0
        put(file, "score: 9")
        assert task.evaluate(edit).value == 0
        sandbox, scratch = sandboxes(mechanism)
        assert task.start(sandbox, Path(tempfile.mkdtemp(dir=scratch))).evaluate(edit, purpose="final").value == 0
        assert project(**options).evaluate(edit).value == 9
        return task

    return check


@pytest.mark.parametrize("variable", ["PATH", "PYTHONPATH", "LD_LIBRARY_PATH"])
def test_an_entry_of_a_search_path(check, tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, str(tmp_path / "later"), prepend=":")
    task = check(tmp_path / "later/file")
    assert "did not exist when the run began" in task.evaluate(f"cat {tmp_path}/later/file").reason


@pytest.mark.parametrize("place", [".local/lib/python3/site-packages", ".cache/huggingface/hub", "nltk_data"])
def test_the_user_site_and_download_caches(check, tmp_path, place):
    check(tmp_path / "home" / place / "file", f"~/{place}/file")


def test_a_granted_path(check, tmp_path):
    check(tmp_path / "later/file", sections={"sandbox": {"read": [str(tmp_path / "later")]}})


def test_libraries_beside_a_folder_of_programs(check, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(put(tmp_path / "tools/bin/tool").parent), prepend=":")
    check(tmp_path / "tools/lib/file")
