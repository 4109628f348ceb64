"""Turns a run's settings and snapshot into a command's policy and environment variables."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autoresearch.config.schema import SandboxSettings, Task
from autoresearch.journal.folder import HOME
from autoresearch.journal.records import Snapshot
from autoresearch.masking import SHORTEST
from autoresearch.project.hidden import names_secret
from autoresearch.sandbox.access import within
from autoresearch.sandbox.home import MOVED_BY, credentials, download_caches, usual_caches
from autoresearch.sandbox.policy import Policy
from autoresearch.sandbox.toolchains import CERTIFICATES, LIBRARY_PATHS

_NAMES = {
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LANGUAGE", "TZ", "NO_COLOR", "LD_PRELOAD"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "CONDA_EXE", "UV_PYTHON", "UV_PROJECT_ENVIRONMENT"),
    *("CC", "CXX", "FC", "AR", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_PREFIX_PATH", "SDKROOT"),
    *("RUSTFLAGS", "RUST_BACKTRACE", "RUSTUP_TOOLCHAIN", "JAVA_HOME", "GOROOT", "GOFLAGS", "NODE_PATH"),
    *("PYTHONHASHSEED", "PYTHONUTF8", "PYTHONIOENCODING", "PYTHONWARNINGS", "PYTHONDONTWRITEBYTECODE"),
    *("PYTHONNOUSERSITE", "TOKENIZERS_PARALLELISM", "KERAS_BACKEND", "MPLBACKEND", "HF_HUB_OFFLINE"),
    *LIBRARY_PATHS,
    *CERTIFICATES,
}
_PREFIXES = (
    *("LC_", "PYENV_", "OMP_", "KMP_", "MKL_", "OPENBLAS_", "NUMEXPR_", "CUDA_", "CUBLAS_", "CUDNN_", "NVIDIA_"),
    *("NCCL_", "HIP_", "HSA_", "ROCM_", "ROCR_", "PYTORCH_", "TORCH_", "TF_CPP_", "TF_FORCE_", "XLA_", "JAX_"),
)
_SECRET = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH")  # keeps back names such as NVIDIA_API_KEY
_ONLINE = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "HF_ENDPOINT"}
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "UV_OFFLINE": "1", "CARGO_NET_OFFLINE": "true"}


def base_policy(
    settings: SandboxSettings,
    snapshot: Snapshot,
    project: Path,
    copy: Path,
    temp: Path,
    *,
    scorer: bool = False,
    first_run: bool = False,
    missing: frozenset[str] = frozenset(),
) -> Policy:
    def located(names: Iterable[str]) -> tuple[Path, ...]:
        return tuple(Path(os.path.normpath(project / os.path.expanduser(name))) for name in names)

    inputs, read, write, hidden = map(located, (snapshot.inputs, settings.read, settings.write, snapshot.hidden))
    if scorer:
        inputs += tuple(path for path in hidden if path.is_relative_to(project) and path not in inputs)
        read += tuple(path for path in hidden if not path.is_relative_to(project))
        hidden = ()
    secrets = tuple(path for path in located(snapshot.secrets) if path not in read + write)
    inputs, read, write = (tuple(path for path in paths if str(path) not in missing) for paths in (inputs, read, write))
    caches = tuple(_caches(missing, to_fill=first_run)) if settings.enabled else ()
    return Policy(
        copy=copy,
        project=project,
        temp=temp,
        inputs=inputs,
        read=read if first_run else read + caches,
        write=write + caches if first_run else write,
        hidden=(*hidden, *_where_cached(hidden), *secrets, project / HOME, *_git_history(project)),
        network=settings.network or first_run,
        missing=missing,
    )


def shell_policy(policy: Policy, snapshot: Snapshot) -> Policy:
    """A task's policy, less the secrets granted to it. Nothing that an evaluation reads can be written."""
    granted, logins = (*policy.read, *policy.write), credentials()
    secrets = [path for path in granted if names_secret(path) or any(within(str(path), each) for each in logins)]
    secrets += [policy.project / name for name in snapshot.secrets]
    inputs, read = (tuple(path for path in paths if path not in secrets) for paths in (policy.inputs, granted))
    return replace(policy, inputs=inputs, read=read, write=(), hidden=(*policy.hidden, *secrets))


def shell_environment(settings: SandboxSettings, policy: Policy, key_names: Iterable[str]) -> dict[str, str]:
    """A task's variables, less the secrets granted to it, and any copy of them or of the keys with these names."""
    env = task_environment(settings, policy, offline=not policy.network)
    names = {*key_names, *(name for name in os.environ if _SECRET.search(name.upper()) and name not in _NAMES)}
    secrets = [value for name in names if len(value := os.environ.get(name, "").strip()) >= SHORTEST]
    granted = set(settings.env)
    return {
        name: value
        for name, value in env.items()
        if name not in names and not (name in granted and any(secret in value for secret in secrets))
    }


def task_commands(task: Task) -> tuple[str, ...]:
    return tuple(filter(None, (task.build, task.checks, task.run, task.score)))


def _caches(missing: frozenset[str], *, to_fill: bool) -> Iterator[Path]:
    """The download caches that hold something, or all of them if they are about to be filled."""
    for cache in download_caches(missing).values():
        with suppress(OSError):  # it is missing, or the home folder is read-only
            if to_fill:
                Path(cache).mkdir(parents=True, exist_ok=True)
            if to_fill or os.listdir(cache):
                yield Path(cache)


def _where_cached(hidden: tuple[Path, ...]) -> Iterator[Path]:
    """A path named by a download cache's usual place is hidden wherever that cache may be."""
    if not hidden:
        return
    users = usual_caches()
    for place, cache in (*users.items(), *download_caches(missing=users.values()).items()):
        usual = os.path.expanduser(f"~/{place}")
        for path in map(str, hidden):
            if within(path, usual):
                yield Path(cache + path.removeprefix(usual))
            elif within(usual, path):
                yield Path(cache)


def _git_history(project: Path) -> list[Path]:
    """History may hold hidden files. It lies outside a project that is a repository's subfolder or work tree."""
    found = [folder / ".git" for folder in (project, *project.parents) if os.path.exists(folder / ".git")]
    for pointer in filter(Path.is_file, list(found)):
        store = (pointer.parent / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()).resolve()
        found.append(store.parent.parent if store.parent.name == "worktrees" else store)
    return found


def task_environment(settings: SandboxSettings, policy: Policy, *, offline: bool) -> dict[str, str]:
    if policy.trusted:
        return os.environ | {"TMPDIR": str(policy.temp)}
    env = {name: value for name, value in os.environ.items() if is_inherited(name, offline)}
    for name in MOVED_BY:
        env.pop(name, None)
        if not settings.enabled and name in os.environ:  # when confined, the private home folder leads there
            env[name] = os.environ[name]
    for name in env.keys() & {"PATH", *LIBRARY_PATHS}:
        env[name] = os.pathsep.join(_in_copy(entry, policy) for entry in env[name].split(os.pathsep))
    # Without UV_NO_SYNC, uv would try to install the copy into the user's own .venv.
    env |= {"TMPDIR": str(policy.temp), "PYTHONUNBUFFERED": "1", "UV_NO_SYNC": "1"}
    env["COLUMNS"] = "200"  # or Rich would wrap its lines at 80, perhaps between a name and its value
    if offline:
        env |= _OFFLINE
    if offline or "WANDB_API_KEY" not in settings.env:
        env["WANDB_MODE"] = "offline"
    return env | {name: os.environ[name] for name in settings.env if name in os.environ}


def is_inherited(name: str, offline: bool) -> bool:
    if name.upper() in _ONLINE:
        return not offline
    return name in _NAMES or (name.startswith(_PREFIXES) and not _SECRET.search(name))


def _in_copy(entry: str, policy: Policy) -> str:
    """A search path that leads into the project must find the edited files."""
    inside = f"{entry}/".startswith(f"{policy.project}/")
    if not inside or f"{entry}/".startswith(tuple(f"{path}/" for path in policy.inputs)):
        return entry
    return str(policy.copy) + entry.removeprefix(str(policy.project))
