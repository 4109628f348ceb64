"""Where the fashion-mnist example gets its data, and what it leaves in sight."""

import functools
import gzip
import http.server
import importlib.util
import struct
import threading
from pathlib import Path

import numpy as np
import pytest

from autoresearch.onboarding.examples import lay_out

DEBIAN = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """The example's setup script, with no data on the system, and a loopback server of tmp_path/served to ask."""
    lay_out("fashion-mnist", tmp_path / "project")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.delenv("FASHION_MNIST_DIR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    spec = importlib.util.spec_from_file_location("prepare", "prepare.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    (tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        module.URL, module.DEBIAN = f"http://127.0.0.1:{server.server_port}/", tmp_path / "not installed"
        yield module
        server.shutdown()


def write_small_dataset(folder):
    """Images of one pixel, which is the label."""
    folder.mkdir(exist_ok=True)
    for name, count in (("train", 10_050), ("t10k", 30)):
        labels = bytes(i % 10 for i in range(count))
        (folder / f"{name}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(struct.pack(">2I", 0x801, count) + labels))
        header = struct.pack(">4I", 0x803, count, 1, 1)
        (folder / f"{name}-images-idx3-ubyte.gz").write_bytes(gzip.compress(header + labels))


@pytest.mark.skipif(not DEBIAN.is_dir(), reason="needs Debian's dataset-fashion-mnist")
def test_the_published_files_pass_their_checksums(prepare, tmp_path):
    for name in prepare.SHA256:  # Debian's files are the published ones, less the name and time in the gzip header
        stamp = struct.pack("<I", 1504176606 if name.startswith("train") else 1504176627)
        header = b"\x1f\x8b\x08\x08" + stamp + b"\x00\x03" + name.removesuffix(".gz").encode() + b"\x00"
        (tmp_path / "served" / name).write_bytes(header + (DEBIAN / name).read_bytes()[10:])
    prepare.main()
    assert {name: array.shape for name, array in np.load(prepare.IMAGES).items()} == {
        "train_images": (50_000, 28, 28),
        "train_labels": (50_000,),
        "val_images": (10_000, 28, 28),
        "test_images": (10_000, 28, 28),
    }
    assert {path.parts[0] for path in Path().rglob("*.gz")} == {"labels"}


def test_a_download_with_another_checksum_is_refused(prepare, tmp_path):
    write_small_dataset(tmp_path / "served")
    with pytest.raises(SystemExit, match=r"(?s)does not match.*FASHION_MNIST_DIR"):
        prepare.main()
    assert not list(Path().rglob("*.gz"))


def test_a_failed_download_names_the_way_round_it(prepare):
    with pytest.raises(SystemExit, match=r"(?s)404.*FASHION_MNIST_DIR"):
        prepare.main()


def test_a_named_folder_is_split_once_with_each_label_beside_its_image(prepare, tmp_path, monkeypatch):
    write_small_dataset(tmp_path / "mine")
    monkeypatch.setenv("FASHION_MNIST_DIR", "../mine")
    prepare.main()
    data = np.load(prepare.IMAGES)
    assert data["train_labels"].tolist() == data["train_images"].ravel().tolist()
    for split in ("val", "test"):
        labels = np.load(f"labels/{split}.npy").tolist()
        assert labels == data[f"{split}_images"].ravel().tolist()
        assert labels[:10] != list(range(10))  # the published order is gone
    written = prepare.IMAGES.stat().st_mtime_ns
    prepare.main()
    assert prepare.IMAGES.stat().st_mtime_ns == written


def test_a_named_folder_without_the_files_is_a_mistake(prepare, tmp_path, monkeypatch):
    monkeypatch.setenv("FASHION_MNIST_DIR", str(tmp_path))
    with pytest.raises(SystemExit, match="lacks train-images"):
        prepare.main()
