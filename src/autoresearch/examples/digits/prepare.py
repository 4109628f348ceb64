"""Split the digits into train, validation and test. The last two keep their labels in the hidden folder."""

from pathlib import Path

import numpy as np

rows = np.loadtxt("labels/digits.csv.gz", delimiter=",", dtype=np.uint8)
val, test, train = np.split(np.random.default_rng(0).permutation(rows), [450, 900])

Path("data").mkdir(exist_ok=True)
np.savez(
    "data/digits.npz",
    train_images=train[:, :-1],
    train_labels=train[:, -1],
    val_images=val[:, :-1],
    test_images=test[:, :-1],
)
np.save("labels/val.npy", val[:, -1])
np.save("labels/test.npy", test[:, -1])
