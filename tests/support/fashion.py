"""A scripted mock's one edit to the fashion-mnist example: from a linear model to a small CNN."""

from support.mock_models import submit, together, use

CNN = """nn.Sequential(
    nn.Conv2d(1, 24, 5, stride=2, padding=2), nn.BatchNorm2d(24), nn.ReLU(),
    nn.Conv2d(24, 48, 3, stride=2, padding=1), nn.BatchNorm2d(48), nn.ReLU(),
    nn.Flatten(), nn.Linear(48 * 7 * 7, 10),
)"""
CHANGES = {
    "nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, 10))": CNN,
    "MOMENTUM = 0.0": "MOMENTUM = 0.9",
    "WEIGHT_DECAY = 5e-3": "WEIGHT_DECAY = 1e-4",
    "            optimizer.step()": (
        "            optimizer.param_groups[0]['lr'] = LEARNING_RATE * max(0, deadline - time.monotonic()) / budget\n"
        "            optimizer.step()"
    ),
}
TO_A_CNN = together(
    use("edit", changes=[{"path": "train.py", "old": old, "new": new} for old, new in CHANGES.items()]),
    submit("Two convolutions, with momentum and a falling learning rate"),
)
