"""The secrets that a run can come across: in the environment, in its commands, and in the files granted to it."""

import os
from contextlib import suppress
from pathlib import Path

from autoresearch.config.schema import Config
from autoresearch.masking import Masker, in_environment, in_text
from autoresearch.project.hidden import names_secret
from autoresearch.sandbox.grants import task_commands

_MOST_CHARACTERS = 100_000  # of a secret file


def run_masker(config: Config, project: Path) -> Masker:
    rungs = config.rungs
    texts = [*task_commands(config.task), config.task.setup, config.notify.command, config.notify.mlflow]
    texts += [text for rung in (config.agent, *rungs) for text in (rung.command, rung.base_url)]
    for path in (project / os.path.expanduser(name) for name in config.sandbox.read):
        if path.is_file() and names_secret(path):
            with suppress(OSError), path.open(errors="replace") as file:
                texts.append(file.read(_MOST_CHARACTERS).replace('":', ":"))  # which makes JSON read like variables
    written = (secret for text in filter(None, texts) for secret in in_text(text))
    return Masker([*in_environment(os.environ, filter(None, (rung.api_key_env for rung in rungs))), *written])
