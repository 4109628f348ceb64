"""What a confined process gets of the user's home folder: download caches and toolchains, never credentials."""
# ruff: noqa: PTH100, PTH103, PTH110, PTH111, PTH112, PTH120, PTH208, PTH211

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# Places are relative to the home folder, unless one of these variables moves them. The last match wins.
MOVED_BY = {
    "XDG_CACHE_HOME": ".cache",
    "TORCH_HOME": ".cache/torch",
    "HF_HOME": ".cache/huggingface",
    "HF_DATASETS_CACHE": ".cache/huggingface/datasets",
    "HF_HUB_CACHE": ".cache/huggingface/hub",
    "CARGO_HOME": ".cargo",
    "RUSTUP_HOME": ".rustup",
    "GOMODCACHE": "go/pkg/mod",
    "KERAS_HOME": ".keras",
    "SCIKIT_LEARN_DATA": "scikit_learn_data",
    "TFDS_DATA_DIR": "tensorflow_datasets",
}
_OURS = ".cache/autoresearch"
_DOWNLOADS = (
    _OURS,
    *(f".cache/huggingface/{part}" for part in ("hub", "datasets", "modules")),
    *(f".cache/{name}" for name in ("torch/hub", "clip", "whisper", "kagglehub")),
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".m2/repository", ".keras/datasets", ".keras/models"),
    *("nltk_data", "scikit_learn_data", "tensorflow_datasets"),
)
_TOOLS = (".rustup", ".local/lib", ".local/share/uv/python", ".conda/envs", ".tool-versions")
_CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config", ".kaggle", ".claude", ".claude.json"),
    *(".codex", ".env", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".local/share/keyrings"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".cargo/credentials", ".cargo/credentials.toml"),
)


def download_caches(*, create: bool = False) -> dict[str, str]:
    """Each cache that exists: from its usual place in a home folder, to where it is."""
    caches = _locate(_DOWNLOADS)
    for place, path in caches.items():
        if place != _OURS and not os.path.isdir(path):
            caches[place] = f"{caches[_OURS]}/downloads/{place}"  # so that the user's home folder is not littered
        if create:
            with suppress(OSError):  # a read-only home folder is no reason to stop
                os.makedirs(caches[place], exist_ok=True)
    return {place: path for place, path in caches.items() if os.path.isdir(path)}


def tools() -> dict[str, str]:
    """Toolchains that their programs look for in the home folder, in the same form."""
    return {place: path for place, path in _locate(_TOOLS).items() if os.path.exists(path)}


def credentials() -> set[str]:
    home = os.path.expanduser("~")
    return {*_locate(_CREDENTIALS).values(), *(f"{home}/{place}" for place in _CREDENTIALS)}


def _locate(places: Iterable[str]) -> dict[str, str]:
    moves = {usual: os.environ[variable] for variable, usual in MOVED_BY.items() if os.environ.get(variable)}
    home = os.path.expanduser("~").rstrip("/")
    paths = {place: f"{home}/{place}" for place in places}
    for usual, moved in moves.items():
        for place in paths:
            if f"{place}/".startswith(f"{usual}/"):
                paths[place] = os.path.abspath(os.path.expanduser(moved) + place.removeprefix(usual))
    return paths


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
