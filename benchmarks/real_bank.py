"""A small network's training script, and a bank of model-written edits to it.

An edit rewrites lines of whatever the script has become, as an agent's would. Some help, some harm, many do little,
and several rewrite the same line, so that they conflict in a merge.
"""

import re

# BUDGET, the number of steps of 64 pictures, is given to the script as a global.
SCRIPT = """\
import numpy as np

STEPS = BUDGET
BATCH = 64
WIDTHS = [48]
RATE = 0.05


def prepare(x):
    x = x.astype(np.float32) / 255
    return x


def augment(x, rng):
    return x


def activate(z):
    return np.maximum(z, 0), z > 0


def forward(weights, biases, x, rng=None):
    inputs, slopes = [x], []
    for w, b in zip(weights[:-1], biases[:-1]):
        h, slope = activate(inputs[-1] @ w + b)
        inputs.append(h)
        slopes.append(slope)
    return inputs[-1] @ weights[-1] + biases[-1], inputs, slopes


def train(images, labels, rng):
    sizes = [images.shape[1], *WIDTHS, 10]
    weights = [rng.normal(0, 0.05, shape).astype(np.float32) for shape in zip(sizes, sizes[1:])]
    biases = [np.zeros(size, np.float32) for size in sizes[1:]]
    params = weights + biases
    first = [np.zeros_like(p) for p in params]
    second = [np.zeros_like(p) for p in params]
    average = [p.copy() for p in params]
    for step in range(STEPS):
        batch = rng.integers(len(images), size=BATCH)
        logits, inputs, slopes = forward(weights, biases, augment(prepare(images[batch]), rng), rng)
        p = np.exp(logits - logits.max(1, keepdims=True))
        p /= p.sum(1, keepdims=True)
        target = np.eye(10, dtype=np.float32)[labels[batch]]
        delta = (p - target) / BATCH
        grads = [None] * len(params)
        for i in reversed(range(len(weights))):
            grads[i], grads[len(weights) + i] = inputs[i].T @ delta, delta.sum(0)
            if i:
                delta = delta @ weights[i].T * slopes[i - 1]
        rate = RATE
        for i, (param, g) in enumerate(zip(params, grads)):
            update = g
            param -= rate * update
    final = params

    def predict(x):
        logits = forward(final[: len(weights)], final[len(weights) :], prepare(x))[0]
        return logits.argmax(1)

    return predict
"""

Change = tuple[str, str]  # a pattern for whole lines less their indent, and what they become


def put(start: str, *lines: str) -> Change:
    """Replace the line that starts so."""
    return rf"^( *){re.escape(start)}.*", "\n".join(rf"\g<1>{line}" for line in lines)


def after(start: str, *lines: str) -> Change:
    return rf"^( *){re.escape(start)}.*", "\n".join([r"\g<0>", *(rf"\g<1>{line}" for line in lines)])


def before(start: str, *lines: str) -> Change:
    return rf"^( *){re.escape(start)}.*", "\n".join([*(rf"\g<1>{line}" for line in lines), r"\g<0>"])


def optimizer(*lines: str) -> Change:
    """Replace the update rule, which takes one line."""
    return put("update = ", "update = " + "; ".join(lines))


def augmented(*lines: str) -> Change:
    return r"^def augment.*", "\n    ".join([r"\g<0>", *lines])


def activation(formula: str) -> Change:
    return r"^(def activate.*\n).*", rf"\g<1>    return {formula}"


MOMENT = "first[i] *= 0.9; first[i] += 0.1 * g"
SQUARE = "second[i] *= 0.99; second[i] += 0.01 * g * g; root = np.sqrt(second[i] / (1 - 0.99 ** (step + 1))) + 1e-6"
PICTURES = "x.reshape(-1, 14, 14)"

BANK: dict[str, list[Change]] = {
    "rate 0.025": [put("RATE =", "RATE = 0.025")],
    "rate 0.08": [put("RATE =", "RATE = 0.08")],
    "rate 0.12": [put("RATE =", "RATE = 0.12")],
    "rate 0.2": [put("RATE =", "RATE = 0.2")],
    "half the batch, twice the steps": [put("STEPS =", "STEPS = 2 * BUDGET"), put("BATCH =", "BATCH = 32")],
    "twice the batch, half the steps": [put("STEPS =", "STEPS = BUDGET // 2"), put("BATCH =", "BATCH = 128")],
    "width 96": [put("WIDTHS =", "WIDTHS = [96]")],
    "width 160": [put("WIDTHS =", "WIDTHS = [160]")],
    "two hidden layers": [put("WIDTHS =", "WIDTHS = [96, 48]")],
    "momentum": [optimizer("g", MOMENT, "update = 4 * first[i]")],
    "Nesterov momentum": [optimizer("g", MOMENT, "update = 3.6 * first[i] + 0.4 * g")],
    "RMSProp": [optimizer("g", SQUARE, "update = 0.04 * g / root")],
    "Adam": [optimizer("g", MOMENT, SQUARE, "update = 0.06 * first[i] / root")],
    "signed momentum": [optimizer("g", MOMENT, "update = 0.02 * np.sign(first[i])")],
    "cosine decay": [put("rate = ", "rate = RATE * float(1 + np.cos(np.pi * step / STEPS))")],
    "linear decay": [put("rate = ", "rate = RATE * 2 * (1 - step / STEPS)")],
    "step decay": [put("rate = ", "rate = RATE * (1.3 if step < 0.8 * STEPS else 0.13)")],
    "warm-up": [before("for i, (param, g)", "rate *= min(1, (step + 1) / (0.1 * STEPS))")],
    "weight decay": [before("param -= rate", "param *= 1 - 0.002 * rate")],
    "strong weight decay": [after("param -= rate", "param *= 1 - 0.03 * rate")],
    "clip gradients": [before("update = ", "g = g / max(1.0, float(np.linalg.norm(g)))")],
    "centre gradients": [before("update = ", "g = g - g.mean(0) if g.ndim > 1 else g")],
    "average the weights": [
        after("param -= rate", "average[i] += 0.04 * (param - average[i])"),
        put("final = ", "final = average"),
    ],
    "centre the pixels": [after("x = x.astype", "x = x - x.mean(1, keepdims=True)")],
    "scale each picture": [after("x = x.astype", "x = x / (2 * x.std(1, keepdims=True) + 0.1)")],
    "root of the pixels": [put("x = x.astype", "x = np.sqrt(x.astype(np.float32) / 255)")],
    "double the contrast": [after("x = x.astype", "x = 2 * x")],
    "mirror half the batch": [augmented(f"x[::2] = {PICTURES}[::2, :, ::-1].reshape(-1, 196)")],
    "shift by a pixel": [augmented(f"x[::4] = np.roll({PICTURES}[::4], rng.integers(-1, 2), 1).reshape(-1, 196)")],
    "pixel noise": [augmented("x = x + 0.05 * rng.standard_normal(x.shape, np.float32)")],
    "drop pixels": [augmented("x = x * (rng.random(x.shape, np.float32) > 0.05) / 0.95")],
    "vary the brightness": [augmented("x = x * (0.9 + 0.2 * rng.random((len(x), 1), np.float32))")],
    "leaky ReLU": [activation("np.maximum(z, 0.1 * z), 0.1 + np.float32(0.9) * (z > 0)")],
    "tanh": [activation("(t := np.tanh(z)), 1 - t * t")],
    "SiLU": [activation("z * (s := 0.5 + 0.5 * np.tanh(z / 2)), s * (1 + z * (1 - s))")],
    "dropout": [
        after(
            "h, slope = ",
            "mask = 1 if rng is None else (rng.random(h.shape, np.float32) > 0.1) / np.float32(0.9)",
            "h, slope = h * mask, slope * mask",
        )
    ],
    "He initialization": [(r"rng\.normal\(0, [^,]*,", "rng.normal(0, (2 / shape[0]) ** 0.5,")],
    "small initialization": [(r"rng\.normal\(0, [^,]*,", "rng.normal(0, 0.02,")],
    "positive biases": [put("biases = ", "biases = [np.full(size, 0.05, np.float32) for size in sizes[1:]]")],
    "label smoothing": [after("target = np.eye", "target = 0.95 * target + 0.005")],
    "stress hard examples": [after("delta = (p - target)", "delta *= 1.5 - (p * target).sum(1, keepdims=True)")],
    "stress shirts": [after("delta = (p - target)", "delta *= 1 + 0.3 * target[:, 6:7]")],
    "sample without replacement": [
        before(
            "for step in",
            "order = np.hstack([rng.permutation(len(images)) for _ in range(0, STEPS * BATCH, len(images))])",
        ),
        put("batch = ", "batch = order[step * BATCH : (step + 1) * BATCH]"),
    ],
    "predict on the mirror too": [
        before(
            "return logits.argmax",
            f"mirrored = prepare({PICTURES}[:, :, ::-1].reshape(-1, 196))",
            "logits = logits + 0.5 * forward(final[: len(weights)], final[len(weights) :], mirrored)[0]",
        )
    ],
}


def edited(script: str, name: str) -> str:
    for pattern, replacement in BANK[name]:
        script = re.sub(pattern, replacement, script, count=1, flags=re.MULTILINE)
    return script
