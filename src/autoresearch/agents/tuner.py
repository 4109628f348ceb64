"""An agent that needs no model: it turns the knobs in the code."""

import random

from autoresearch.agents.base import Reply, Request
from autoresearch.rules.knobs import find_knobs, marked_knobs, rewrite


class TunerAgent:
    async def call(self, request: Request) -> Reply:
        knobs = marked_knobs(request.files) if request.partner else find_knobs(request.files)
        if request.role != "propose" or not knobs:
            return Reply("The tuner has nothing to change.", cost_usd=0.0)
        rng = random.Random(f"{request.seed} {request.iteration}")
        changes = [(knob, rng.choice(knob.domain.literals())) for knob in knobs]
        for path, text in rewrite(request.files, changes).items():
            (request.folder / path).write_bytes(text.encode())
        return Reply(", ".join(f"{knob.name} {knob.text} -> {text}" for knob, text in changes), cost_usd=0.0)
