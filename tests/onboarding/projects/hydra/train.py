"""Linear regression by gradient descent."""

import logging
import random

import hydra

log = logging.getLogger(__name__)


@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(config):
    rng = random.Random(config.seed)
    points = [(x, 3 * x + rng.gauss(0, 0.1)) for x in (rng.gauss(0, 1) for _ in range(2000))]
    train, val = points[:200], points[200:]
    slope = 0.0
    for _ in range(config.steps):
        slope -= config.optimizer.lr * sum(2 * (slope * x - y) * x for x, y in train) / len(train)
        log.info(f"val_loss: {sum((slope * x - y) ** 2 for x, y in val) / len(val):.5f}")


if __name__ == "__main__":
    main()
