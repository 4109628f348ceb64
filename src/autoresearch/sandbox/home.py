"""What a confined process gets of the user's home folder: download caches and toolchains, never credentials."""

import os
from collections.abc import Collection, Container, Iterable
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
_OURS, _DATASETS = ".cache/autoresearch", ".cache/huggingface/datasets"
_DOWNLOADS = (
    *(_OURS, _DATASETS, ".cache/huggingface/hub", ".cache/huggingface/modules"),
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


def usual_caches() -> dict[str, str]:
    """Maps each download cache's place in a home folder to where the user's own programs keep it."""
    return _locate(_DOWNLOADS)


def download_caches(missing: Container[str]) -> dict[str, str]:
    """The same for confined commands. A cache that the user lacks lies in ours, to keep their home folder tidy."""
    caches = usual_caches()
    lacking = [place for place, path in caches.items() if path in missing or not os.path.isdir(path)]
    return caches | {place: f"{caches[_OURS]}/downloads/{place}" for place in lacking if place != _OURS}


def tools() -> dict[str, str]:
    """Toolchains that their programs look for in the home folder, in the same form. They need not exist."""
    return _locate(_TOOLS)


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


def make_private_home(
    folder: Path, readable: Iterable[str], writable: Collection[str], missing: Container[str]
) -> None:
    """A home folder in which any tool can keep its cache, with links to what is granted of the real one."""
    try:
        folder.mkdir()
    except FileExistsError:
        return  # an earlier stage made it, and may have left links there that we must not write through
    home = os.path.expanduser("~").rstrip("/")
    granted = {*readable, *writable}
    for whole in home, f"{home}/.cache":  # these must stay writable, so link what is in them
        if whole in granted and os.path.isdir(whole):
            granted = granted - {whole} | {f"{whole}/{name}" for name in os.listdir(whole)}
    links = {path.removeprefix(f"{home}/"): path for path in granted if path.startswith(f"{home}/")}
    links |= {place: path for place, path in (tools() | download_caches(missing)).items() if path in granted}
    linked: tuple[str, ...] = ()
    for place, path in sorted(links.items()):
        if not place.startswith(linked) and os.path.exists(path):
            os.makedirs(os.path.dirname(f"{folder}/{place}"), exist_ok=True)
            (_mirror if place == _DATASETS and path not in writable else os.symlink)(path, f"{folder}/{place}")
            linked += (f"{place}/",)


def _mirror(cache: str, folder: str) -> None:
    """Writable folders of links: Hugging Face's `datasets` takes locks in its cache even to read from it."""
    os.mkdir(folder)
    with suppress(PermissionError), os.scandir(cache) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and entry.name != "downloads":  # too many files to mirror
                _mirror(entry.path, f"{folder}/{entry.name}")
            elif not entry.name.endswith(".lock"):
                os.symlink(entry.path, f"{folder}/{entry.name}")
