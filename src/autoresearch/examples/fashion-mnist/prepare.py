"""Find or download Fashion-MNIST, and split it into train, validation and test.

The data is by Han Xiao, Kashif Rasul and Roland Vollgraf (Zalando Research, arXiv:1708.07747), under the MIT licence.
To use a copy that you have, set FASHION_MNIST_DIR to the folder with its four .gz files.
"""

import gzip
import importlib.util
import os
import sys
from pathlib import Path

import numpy as np
import pooch

URL = "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/"
SHA256 = {
    "train-images-idx3-ubyte.gz": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    "train-labels-idx1-ubyte.gz": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
}
DEBIAN = Path("/usr/share/datasets/fashion-mnist")
SOURCE = Path("original-data")  # a link to the four files' folder: hiding a link hides what it leads to
LABELS = Path("labels")
IMAGES = Path("data/fashion_mnist.npz")


def find_source() -> Path:
    if named := os.environ.get("FASHION_MNIST_DIR"):
        folder = Path(named).expanduser()
        if missing := [name for name in SHA256 if not (folder / name).is_file()]:
            sys.exit(f"FASHION_MNIST_DIR names {folder}, which lacks {', '.join(missing)}.")
        return folder
    return next((folder for folder in (SOURCE, DEBIAN) if folder.is_dir()), None) or download()


def download() -> Path:
    store = pooch.create(LABELS / "download", base_url=URL, registry=SHA256)  # not a shared cache: this one is hidden
    try:
        for name in SHA256:
            store.fetch(name)
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot download Fashion-MNIST: {error}\nSet FASHION_MNIST_DIR to a folder with its four .gz files.")
    return Path(store.path)


def read_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def split(source: Path) -> None:
    images, labels, test_images, test_labels = (read_idx(source / name) for name in SHA256)
    rng = np.random.default_rng(0)
    val, train = np.split(rng.permutation(len(images)), [10_000])
    test = rng.permutation(len(test_images))  # the published order of the labels is no help
    LABELS.mkdir(exist_ok=True)
    np.save(LABELS / "val.npy", labels[val])
    np.save(LABELS / "test.npy", test_labels[test])
    IMAGES.parent.mkdir(exist_ok=True)
    partial = IMAGES.with_stem("partial")
    np.savez(
        partial,
        train_images=images[train],
        train_labels=labels[train],
        val_images=images[val],
        test_images=test_images[test],
    )
    partial.replace(IMAGES)
    print(f"Prepared Fashion-MNIST from {source}")


def main() -> None:
    if not importlib.util.find_spec("torch"):
        sys.exit(f"This example needs PyTorch. Install autoresearch's `torch` extra for {sys.executable}.")
    source = find_source().resolve()
    SOURCE.unlink(missing_ok=True)
    SOURCE.symlink_to(source)
    if not all(path.exists() for path in (IMAGES, LABELS / "val.npy", LABELS / "test.npy")):
        split(source)


if __name__ == "__main__":
    main()
