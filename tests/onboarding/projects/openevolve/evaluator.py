import runpy
from types import SimpleNamespace

import numpy as np


def evaluate(program_path):
    try:
        roots = runpy.run_path(program_path)["roots"]()
    except ArithmeticError as error:
        return {"combined_score": 0.0, "error": str(error)}
    worst = np.abs(np.array(roots) - np.sqrt(np.arange(1, 50))).max()
    return SimpleNamespace(metrics={"combined_score": np.float32(1 / (1 + worst)), "worst": worst}, artifacts={})
