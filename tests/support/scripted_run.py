"""Whole runs in this process, with a real client library and a scripted mock in place of the model."""

import autoresearch
from support.mock_models import use


def shell(command, **options):
    return use("shell", command=command, **options)


def run_with(project, models, *steps, **settings):
    """One iteration unless the settings say otherwise. A setting's name has `__` for its dot."""
    models.steps, models.requests = list(steps), []
    settings = {name.replace("__", "."): value for name, value in settings.items()}
    return autoresearch.start(project.path, settings={"agent.backend": "api", "limits.iterations": 1, **settings})


def answers(models):
    """What the model was told after each of its replies."""
    return [each.news for each in models.requests[1:]]
