"""What a confined process gets of the user's home folder: download caches and toolchains, never credentials."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# Places are relative to the home folder, unless one of these variables moves them. The first match wins.
MOVED_BY = {
    "HF_HUB_CACHE": ".cache/huggingface/hub",
    "HF_DATASETS_CACHE": ".cache/huggingface/datasets",
    "HF_HOME": ".cache/huggingface",
    "TORCH_HOME": ".cache/torch",
    "XDG_CACHE_HOME": ".cache",
    "CARGO_HOME": ".cargo",
    "RUSTUP_HOME": ".rustup",
    "GOMODCACHE": "go/pkg/mod",
    "KERAS_HOME": ".keras",
    "SCIKIT_LEARN_DATA": "scikit_learn_data",
    "TFDS_DATA_DIR": "tensorflow_datasets",
}
_DOWNLOADS = (
    *(f".cache/huggingface/{part}" for part in ("hub", "datasets", "modules")),
    *(f".cache/{name}" for name in ("autoresearch", "torch/hub", "clip", "whisper", "kagglehub")),
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".m2/repository", ".keras/datasets", ".keras/models"),
    *("nltk_data", "scikit_learn_data", "tensorflow_datasets"),
)
_TOOLS = (".rustup", ".local/lib", ".local/share/uv/python", ".conda/envs", ".tool-versions")
_CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config", ".kaggle", ".claude", ".claude.json"),
    *(".codex", ".env", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".local/share/keyrings"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".cargo/credentials", ".cargo/credentials.toml"),
)
# Caches that the user does not have yet are made in here, so that their home folder is not littered.
_NEW_DOWNLOADS = ".cache/autoresearch/downloads"


def locate(place: str) -> str:
    for variable, default in MOVED_BY.items():
        if os.environ.get(variable) and f"{place}/".startswith(f"{default}/"):
            return os.path.abspath(os.path.expanduser(os.environ[variable]) + place.removeprefix(default))
    return os.path.expanduser(f"~/{place}")


def download_caches(*, create: bool = False) -> dict[str, str]:
    """Each cache that exists: from its usual place in a home folder, to where it is."""
    caches = {}
    for place in _DOWNLOADS:
        path = locate(place)
        if not os.path.isdir(path) and not _NEW_DOWNLOADS.startswith(place):
            path = locate(f"{_NEW_DOWNLOADS}/{place}")
        if create:
            with suppress(OSError):  # a read-only home folder is no reason to stop
                os.makedirs(path, exist_ok=True)
        if os.path.isdir(path):
            caches[place] = path
    return caches


def tools() -> dict[str, str]:
    """Toolchains that their programs look for in the home folder, in the same form."""
    return {place: path for place in _TOOLS if os.path.exists(path := locate(place))}


def credentials() -> list[str]:
    return [path for place in _CREDENTIALS for path in {locate(place), os.path.expanduser(f"~/{place}")}]


def make_private_home(folder: Path, granted: Iterable[str]) -> None:
    """A home folder in which any tool can keep its cache, with links to what is granted of the real one."""
    try:
        folder.mkdir()
    except FileExistsError:
        return  # an earlier command has had it, and may have left links that we must not write through
    home = os.path.expanduser("~").rstrip("/")
    paths = set(granted)
    for writable in home, f"{home}/.cache":  # where these are granted whole, link what is in them
        if writable in paths and os.path.isdir(writable):
            paths = paths - {writable} | {f"{writable}/{name}" for name in os.listdir(writable)}
    links = {path.removeprefix(f"{home}/"): path for path in paths if path.startswith(f"{home}/")}
    links |= tools() | download_caches()
    linked: tuple[str, ...] = ()
    for place, path in sorted(links.items()):
        if not place.startswith(linked) and os.path.exists(path):
            os.makedirs(os.path.dirname(f"{folder}/{place}"), exist_ok=True)
            os.symlink(path, f"{folder}/{place}")
            linked += (f"{place}/",)
