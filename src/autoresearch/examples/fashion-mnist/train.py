"""A linear classifier, trained by SGD until the budget is spent. The tuner may change each value marked with `tune`."""

import os
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

LEARNING_RATE = 0.01  # tune: 1e-3..0.3 log
MOMENTUM = 0.0  # tune: 0.0..0.95
BATCH_SIZE = 64  # tune: 32..512 log
WEIGHT_DECAY = 5e-3  # tune: 1e-6..0.03 log

budget = float(os.environ.get("AUTORESEARCH_BUDGET", 300))
torch.manual_seed(int(os.environ.get("AUTORESEARCH_SEED", 0)))
out = Path(os.environ.get("AUTORESEARCH_OUT", "."))
device = "cuda" if torch.cuda.is_available() else "cpu"
data = np.load("data/fashion_mnist.npz")


def load_images(split: str) -> torch.Tensor:
    """Shape (n, 1, 28, 28), with values from 0 to 1."""
    return torch.from_numpy(data[f"{split}_images"]).to(device).unsqueeze(1) / 255


def train(model: nn.Module) -> None:
    images, labels = load_images("train"), torch.from_numpy(data["train_labels"]).to(device).long()
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE, momentum=MOMENTUM, weight_decay=WEIGHT_DECAY)
    deadline = time.monotonic() + 0.95 * budget  # the rest is for starting and predicting
    epoch = 0
    while time.monotonic() < deadline:
        epoch += 1
        losses = []
        for batch in torch.randperm(len(images), device=device).split(BATCH_SIZE):
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            if time.monotonic() > deadline:
                break
        print(f"epoch {epoch} loss: {np.mean(losses):.4f}", flush=True)


@torch.no_grad()
def predict(model: nn.Module, split: str) -> np.ndarray:
    model.eval()
    return torch.cat([model(batch).argmax(dim=1) for batch in load_images(split).split(500)]).cpu().numpy()


model = nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, 10)).to(device)
train(model)
for split in ("val", "test"):
    np.save(out / f"{split}.npy", predict(model, split))
