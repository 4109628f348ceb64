"""A network with one hidden layer, trained by SGD. The tuner may change each value marked with `tune`."""

import os
import time
from pathlib import Path

import numpy as np

HIDDEN_UNITS = 32  # tune: 16..256 log
LEARNING_RATE = 0.03  # tune: 0.01..0.5 log
MOMENTUM = 0.0  # tune: 0.0..0.9
BATCH_SIZE = 64  # tune: 16..128 log
WEIGHT_DECAY = 1e-4  # tune: 1e-6..1e-2 log
EPOCHS = 20

deadline = time.monotonic() + float(os.environ.get("AUTORESEARCH_BUDGET", 5))
rng = np.random.default_rng(int(os.environ.get("AUTORESEARCH_SEED", 0)))
out = Path(os.environ.get("AUTORESEARCH_OUT", "."))

data = np.load("data/digits.npz")
images, targets = data["train_images"] / 16, np.eye(10)[data["train_labels"]]

w1, b1 = rng.normal(0, (2 / 64) ** 0.5, (64, HIDDEN_UNITS)), np.zeros(HIDDEN_UNITS)
w2, b2 = rng.normal(0, HIDDEN_UNITS**-0.5, (HIDDEN_UNITS, 10)), np.zeros(10)
weights = [w1, b1, w2, b2]
velocities = [np.zeros_like(weight) for weight in weights]


def forward(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hidden layer, and the log-probability of each digit."""
    hidden = np.maximum(x @ w1 + b1, 0)
    logits = hidden @ w2 + b2
    logits -= logits.max(axis=1, keepdims=True)
    return hidden, logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def step(x: np.ndarray, y: np.ndarray) -> float:
    """Learn from one batch, and return its loss."""
    hidden, log_p = forward(x)
    d_logits = (np.exp(log_p) - y) / len(x)
    d_hidden = d_logits @ w2.T * (hidden > 0)
    gradients = [x.T @ d_hidden, d_hidden.sum(axis=0), hidden.T @ d_logits, d_logits.sum(axis=0)]
    for weight, velocity, gradient in zip(weights, velocities, gradients, strict=True):
        velocity[:] = MOMENTUM * velocity + gradient + WEIGHT_DECAY * weight
        weight -= LEARNING_RATE * velocity
    return float(-(y * log_p).sum() / len(x))


for epoch in range(1, EPOCHS + 1):
    batches = np.array_split(rng.permutation(len(images)), len(images) // BATCH_SIZE)
    losses = [step(images[batch], targets[batch]) for batch in batches]
    print(f"epoch {epoch} loss: {np.mean(losses):.4f}", flush=True)
    if time.monotonic() > deadline:
        break

for split in ("val", "test"):
    _, log_p = forward(data[f"{split}_images"] / 16)
    np.save(out / f"{split}.npy", log_p.argmax(axis=1))
