"""Recognises, in a failed command's output, something that the sandbox refused."""

import os
import re
from pathlib import Path

from autoresearch.sandbox.grants import is_inherited
from autoresearch.sandbox.policy import Policy

_NETWORK = re.compile(
    r"Network is unreachable|Temporary failure in name resolution|Name or service not known|Could not resolve host"
    r"|Connection refused|Failed to connect|Couldn't connect|nodename nor servname|dns error|EAI_AGAIN|ENETUNREACH"
    r"|OfflineModeIsEnabled|LocalEntryNotFoundError|offline mode|--offline"
    r"|(?:socket|urlopen|connect).{0,400}?(?:Permission denied|Operation not permitted)(?!: ')",
    re.IGNORECASE | re.DOTALL,
)
_DENIED = re.compile(r"Permission denied|Read-only file system|Operation not permitted", re.IGNORECASE)
_ABSENT = re.compile(r"No such file|not found|Directory nonexistent|does not exist", re.IGNORECASE)
_PATH = re.compile(r"""['"‘`]([^'"’`\n]+)['"’`]|([^\s:'"]*[/.][^\s:'"]+)""")  # noqa: RUF001
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9_]{2,}\b")
_UNSET = re.compile(r"KeyError|not set|unbound variable|environment variable|must be set|missing", re.IGNORECASE)


def explain_block(output: str, policy: Policy) -> str | None:
    """A sentence that names the setting which allows what seems to have been refused."""
    tail = output[-8000:]
    for line in reversed(tail.splitlines()):
        if _DENIED.search(line) or _ABSENT.search(line):
            for quoted, bare in _PATH.findall(line):
                if advice := _explain_path(quoted or bare, line, policy):
                    return advice
        if _UNSET.search(line) and not policy.trusted:
            for name in _VARIABLE.findall(line):
                if name in os.environ and not is_inherited(name, offline=True):
                    return f"Commands do not inherit {name}. To pass it on, add it to sandbox.env."
    if "AF_UNIX path too long" in tail:
        return "The temporary folder is too deep for a socket. Start the run with a shorter TMPDIR, such as /tmp."
    if re.search("DistNetworkError.*EPERM", tail):
        return "Under nono, processes cannot meet on loopback. Install bubblewrap, or set sandbox.network = true."
    if _NETWORK.search(tail) and not (policy.network or policy.trusted):
        return "The sandbox has no network. Download in task.setup, or set sandbox.network = true."
    if "Creating virtual environment at" in tail and "ModuleNotFoundError" in tail:
        return 'uv installs nothing in the sandbox. Set task.setup = "uv sync".'
    return None


def _explain_path(named: str, line: str, policy: Policy) -> str | None:
    asked = Path(os.path.normpath(policy.copy / named))
    path = _as_the_user_knows_it(asked, policy)

    def among(*folders: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in folders)

    if among(*policy.hidden):
        return f"The sandbox hides {path}: only task.score reads task.hidden, and a secret must be in sandbox.read."
    if among(*map(Path, policy.missing)) and os.path.exists(path):
        return f"The sandbox closes {path}, since it did not exist when the run began. To use it, start a new run."
    if among(policy.temp, *policy.write, Path("/dev")):
        return None
    exists, denied = os.path.exists(path), _DENIED.search(line)
    readable = among(*policy.inputs, *policy.read, Path("/usr"), Path("/bin"))
    if among(policy.project) and not readable:
        if denied and asked == path:
            return f"The sandbox closes {path}. Use a relative path, or add it to sandbox.read or sandbox.write."
        if exists and not os.path.lexists(policy.copy / path.relative_to(policy.project)):
            return f"{path} is not in the scratch copy. To show it there, add it to sandbox.read."
        return None
    if denied and not exists and path.parent in (*policy.copy.parents, *policy.project.parents):
        return f"The sandbox cannot open {path.parent} itself. Use $TMPDIR, or a folder in it named in sandbox.write."
    if denied and among(*policy.inputs):
        name = path.relative_to(policy.project)
        return (
            f"{name} is a read-only input. If the task makes it, list it in task.outputs, and it starts empty. "
            "In sandbox.write, edited code could change your own copy."
        )
    if "read-only" in line.lower() or (denied and (readable or not exists)):
        return f"The sandbox does not let commands write to {path}. To allow it, add its folder to sandbox.write."
    if readable:
        return None
    if exists:
        return f"The sandbox closes {path}. To open it, add it to sandbox.read, or to sandbox.write."
    if len(path.parts) > 2 and os.path.isdir(path.parent):
        return f"The sandbox closes {path.parent}. If the command writes there, add it to sandbox.write."
    return None


def _as_the_user_knows_it(path: Path, policy: Policy) -> Path:
    for inside, outside in (policy.temp / "home", Path.home()), (policy.copy, policy.project):
        if path.is_relative_to(inside):
            return outside / path.relative_to(inside)
    return path
