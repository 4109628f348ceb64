"""The edited code is what runs, however the project is installed, and its interpreter is found."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support.confined import put, python

# For each layout: its module's file, and what setuptools is told.
LAYOUTS = {
    "flat": ("flat.py", 'py_modules=["flat"], options={"editable_wheel": {"mode": "compat"}}'),
    "in_src": ("src/in_src/__init__.py", 'packages=["in_src"], package_dir={"": "src"}'),
    "found": ("found/__init__.py", 'packages=["found"]'),
    "spaced.part": ("spaced/part.py", 'packages=["spaced"]'),
}
BUILD = """
import os, sys, zipfile
from setuptools import build_meta
site, *folders = sys.argv[1:]
for folder in folders:
    os.chdir(folder)
    zipfile.ZipFile(build_meta.build_editable(folder)).extractall(site)
"""


def make_venv(folder: Path) -> Path:
    venv.create(folder, symlinks=True)
    return next(folder.glob("lib/python*/site-packages"))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A project with a package of each layout, installed as editable into its own .venv by setuptools."""
    project = tmp_path_factory.mktemp("installed") / "a project"
    site = make_venv(project / ".venv")
    for module, (file, options) in LAYOUTS.items():
        put(project / "parts" / module / file, "VERSION = 'original'")
        put(project / "parts" / module / "setup.py", f"import setuptools; setuptools.setup(name={module!r}, {options})")
    subprocess.run([sys.executable, "-c", BUILD, site, *(project / "parts").iterdir()], check=True, capture_output=True)
    assert len(list(site.glob("*_finder.py"))) == 2
    return project


@pytest.mark.parametrize("interpreter", ["python", ".venv/bin/python"])
def test_an_editable_install_runs_the_edit(any_bench, installed, interpreter, monkeypatch):
    any_bench.project = installed
    shutil.copytree(installed / "parts", any_bench.copy / "parts")
    for module, (file, _) in LAYOUTS.items():
        put(any_bench.copy / "parts" / module / file, "VERSION = 'edited'")
    any_bench.declare(inputs=(".venv",))
    if interpreter == "python":
        monkeypatch.setenv("PATH", str(installed / ".venv/bin"), prepend=":")
    code = "; ".join(f"import {module}; print({module}.VERSION)" for module in LAYOUTS)
    assert any_bench.run(f"{interpreter} -c '{code}'").text.split() == ["edited"] * len(LAYOUTS)


def test_search_paths_into_the_project_find_the_edit(any_bench, monkeypatch):
    for folder, version in (any_bench.project, "original"), (any_bench.copy, "edited"):
        put(folder / "lib/model.py", f"print('{version}')")
        put(folder / "scripts/tool", f"#!/bin/sh\necho {version}").chmod(0o755)
    monkeypatch.setenv("PYTHONPATH", str(any_bench.project / "lib"))
    monkeypatch.setenv("PATH", str(any_bench.project / "scripts"), prepend=":")
    assert any_bench.run(f"tool; {python('import model')}").text == "edited\nedited"


def test_the_users_own_sitecustomize_still_runs(any_bench, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(put(tmp_path / "hooks/sitecustomize.py", "print('mine')").parent))
    assert any_bench.run(python("pass")).text == "mine"


@pytest.mark.parametrize("reached", ["by PATH", "by name", "by a link"])
def test_an_environment_in_the_home_folder(bench, reached, monkeypatch):
    real = bench.home / "envs" / "ml-1.2"
    put(make_venv(real) / "library.py", "print('found')")
    (bench.home / "envs" / "ml").symlink_to(real.name)
    program = "~/envs/ml/bin/python" if reached == "by name" else "python"
    if reached == "by PATH":
        monkeypatch.setenv("PATH", str(bench.home / "envs/ml/bin"), prepend=":")
    if reached == "by a link":  # as pipx installs a tool
        put(real / "bin/tool", f'#!/bin/sh\nexec "{real}/bin/python" "$@"').chmod(0o755)
        (bench.home / ".local/bin").mkdir(parents=True)
        (bench.home / ".local/bin/python").symlink_to(real / "bin/tool")
        monkeypatch.setenv("PATH", str(bench.home / ".local/bin"), prepend=":")
    assert bench.run(f"{program} -c 'import json, library'").text == "found"


def test_another_editable_project_can_be_imported(bench):
    site, other = make_venv(bench.project / ".venv"), bench.home / "work" / "my library"
    put(other / "library.py", "print('found')")
    put(other / ".env")
    put(site / "library.pth", str(other))
    put(
        site / "library-1.dist-info/direct_url.json", f'{{"url": "{other.as_uri()}", "dir_info": {{"editable": true}}}}'
    )
    bench.declare(inputs=(".venv",))
    assert bench.run(".venv/bin/python -c 'import library'").text == "found"
    assert bench.run(f"cat '{other}/.env'").refusal


def test_a_folder_named_in_a_pth_file_can_be_imported_from(bench):
    put(bench.home / "shared code" / "library.py", "print('found')")
    put(make_venv(bench.project / ".venv") / "shared.pth", f"{bench.home / 'shared code'}\n")
    bench.declare(inputs=(".venv",))
    assert bench.run(".venv/bin/python -c 'import library'").text == "found"
