"""The environment of a task's commands: an allow-list, so that a secret under any name stays out."""

import os
import re

from autoresearch.model.config import SandboxSettings
from autoresearch.runners.confine.home import MOVED_BY
from autoresearch.runners.confine.toolchains import CERTIFICATES, LIBRARY_PATHS
from autoresearch.runners.policy import Policy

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
_FAMILIES = (
    *("LC_", "PYENV_", "OMP_", "KMP_", "MKL_", "OPENBLAS_", "NUMEXPR_", "CUDA_", "CUBLAS_", "CUDNN_", "NVIDIA_"),
    *("NCCL_", "HIP_", "HSA_", "ROCM_", "ROCR_", "PYTORCH_", "TORCH_", "TF_CPP_", "TF_FORCE_", "XLA_", "JAX_"),
)
_SECRET = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH")  # such as NVIDIA_API_KEY, in a family
_ONLINE = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "HF_ENDPOINT"}
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "UV_OFFLINE": "1", "CARGO_NET_OFFLINE": "true"}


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
    # uv would try to install the copy into the user's own .venv.
    env |= {"TMPDIR": str(policy.temp), "PYTHONUNBUFFERED": "1", "UV_NO_SYNC": "1"}
    if offline:
        env |= _OFFLINE
    if offline or "WANDB_API_KEY" not in settings.env:
        env["WANDB_MODE"] = "offline"
    return env | {name: os.environ[name] for name in settings.env if name in os.environ}


def is_inherited(name: str, offline: bool) -> bool:
    if name.upper() in _ONLINE:
        return not offline
    return name in _NAMES or (name.startswith(_FAMILIES) and not _SECRET.search(name))


def _in_copy(entry: str, policy: Policy) -> str:
    """A search path that leads into the project must find the edited files."""
    inside = f"{entry}/".startswith(f"{policy.project}/")
    if not inside or f"{entry}/".startswith(tuple(f"{path}/" for path in policy.inputs)):
        return entry
    return str(policy.copy) + entry.removeprefix(str(policy.project))
