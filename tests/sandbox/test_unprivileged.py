"""Run as root, the suite runs once more as `nobody`."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent


def reachable_by_anyone(paths: list[Path]) -> list[str | Path]:
    """A prefix that opens the way to these paths in a private mount namespace, changing no real folder."""
    closed = {parent for path in paths for parent in path.parents if not parent.stat().st_mode & 0o001}
    if not closed:
        return []
    if not shutil.which("bwrap") or subprocess.run(["bwrap", "--dev-bind", "/", "/", "true"]).returncode:
        pytest.skip("the interpreter is closed to other users, and there is no mount namespace to open it in")
    prefix = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/"]
    for folder in sorted(closed):
        prefix += ["--tmpfs", folder]
    for path in sorted(paths):
        if closed & set(path.parents):
            prefix += ["--dir", path, "--ro-bind", path, path]
    return prefix


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="needs root and setpriv")
def test_the_suite_passes_as_nobody():
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        command = [
            *reachable_by_anyone([Path(sys.prefix), Path(sys.base_prefix), HERE.parent.parent]),
            *("setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"),
            *(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", HERE),
            *(f"--ignore={HERE / name}" for name in ("test_tools.py", "test_agent_tools.py")),  # these are slow
        ]
        env = {"PATH": os.defpath, "HOME": home, "TMPDIR": home, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        ran = subprocess.run(command, env=env, cwd=HERE, capture_output=True, text=True)
    print(ran.stdout, ran.stderr)
    assert ran.returncode == 0
