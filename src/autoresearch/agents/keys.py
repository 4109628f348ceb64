"""Which key goes to which server, and what to tell the user when a provider says no."""

import os

from autoresearch.config.schema import Rung
from autoresearch.errors import Fault

NO_KEY = "none"  # clients insist on a key even for a server that wants none
FREE_RUN = "To search with no model and no key, use `--agent tuner`."
CREDIT_ADVICE = "Add credit or raise the spending limit with the provider."
SIZE_ADVICE = "Use a model or server with a longer context, or narrow task.edit so that the prompt is shorter."


def rung_key(rung: Rung) -> str | None:
    """The key that the rung itself decides on; None leaves it to the provider's usual variable.

    That variable is for the provider's own servers, so a rung with a `base_url` gets only a key that it names.
    """
    if rung.api_key_env:
        return key_in(rung.api_key_env)
    return NO_KEY if rung.base_url else None


def key_in(*variables: str) -> str:
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise Fault(f"{variable} holds characters that no API key has. Set it again.")
            return key
    raise Fault(f"There is no API key: set {variables[0]}. {FREE_RUN}")


def gateway_headers() -> list[str]:
    """The headers that the client libraries add from the environment. They may hold keys meant for another server."""
    lines = "\n".join(os.environ.get(f"{client}_CUSTOM_HEADERS", "") for client in ("ANTHROPIC", "OPENAI"))
    return [line.partition(":")[0].strip() for line in lines.splitlines() if ":" in line]


def key_advice(rung: Rung, usual_variable: str | None) -> str:
    if rung.base_url and not rung.api_key_env:
        return f"No key is sent to {rung.base_url} until `api_key_env` names the variable that holds it."
    return f"Set {rung.api_key_env or usual_variable or '`api_key_env`'} to a valid API key. {FREE_RUN}"


def model_advice(rung: Rung) -> str:
    return f'Check the model "{rung.model}" in ladder.rungs' + (f", and {rung.base_url}." if rung.base_url else ".")
