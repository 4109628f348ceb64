"""The trusted scorer: compares the saved predictions with the hidden labels."""

import os
import sys
from pathlib import Path

import numpy as np


def accuracy(split: str) -> float:
    labels = np.load(f"labels/{split}.npy")
    path = Path(os.environ.get("AUTORESEARCH_OUT", ".")) / f"{split}.npy"
    if not path.is_file():
        sys.exit(f"train.py must save its predictions as the file {path.name} in AUTORESEARCH_OUT")
    predictions = np.load(path, allow_pickle=False)
    if predictions.shape != labels.shape or predictions.dtype.kind not in "iu":
        sys.exit(f"{path.name} must hold {len(labels)} integers, one for each image")
    return float(np.mean(predictions == labels))


# Both are read every time, so that missing test predictions fail now and not at the end of the run.
scores = {split: accuracy(split) for split in ("val", "test")}
print(f"accuracy: {scores[os.environ.get('AUTORESEARCH_SPLIT', 'val')]:.4f}")
