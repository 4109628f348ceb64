"""What a failed request of the api back end means: a poor reply, a wait, or a stop."""

from pydantic_ai import exceptions as errors

from autoresearch.agents import keys
from autoresearch.agents.providers import HOSTED, target
from autoresearch.agents.spend import Meter
from autoresearch.agents.tools import valid_text
from autoresearch.model.config import Rung
from autoresearch.model.errors import Fault, TransientFault

# llama.cpp reports these as errors of its own, which pydantic-ai does not sort.
OVERFLOW = ("exceeds the available context size", "Context size has been exceeded")
BABBLE = ("Failed to parse input", "Failed to parse tool call")


def fault(error: errors.ModelAPIError, rung: Rung, meter: Meter, *, reached: bool) -> Fault | None:
    """None if the model is to blame and not the provider. `reached`: an earlier call got through to this server."""
    words, hosted = _words(error), target(rung).hosted
    overflow = isinstance(error, errors.ModelContextWindowExceededError) or any(each in words for each in OVERFLOW)
    if (overflow and meter.model) or words.startswith(BABBLE):
        return None
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
    said = f"{rung.model} answered {status}: {words}." if status else f"{rung.model} failed: {words}."
    unproven = bool(rung.base_url or not hosted) and not (reached or meter.model)
    match error:
        case _ if overflow:
            advice = keys.SIZE_ADVICE
        case errors.ModelQuotaExceededError() if error.retry_after is None:
            advice = keys.CREDIT_ADVICE
        case errors.ModelAuthenticationError():
            advice = keys.key_advice(rung, HOSTED[hosted][0] if hosted else None)
        case errors.ModelRequestRejectedError():
            advice = keys.model_advice(rung)
        case _ if status and status < 500 and status not in (408, 409, 429) and error.retry_after is None:
            advice = keys.model_advice(rung)
        case errors.ModelConnectionError() | errors.UnexpectedModelBehavior() if unproven:
            advice = "Start the server, or correct `base_url`."
        case _:
            return TransientFault(said, cost_usd=meter.usd, retry_after=error.retry_after)
    return Fault(f"{said} {advice}", cost_usd=meter.usd)


def _words(error: errors.ModelAPIError) -> str:
    """The provider's own sentence, out of the JSON around it."""
    match error.body:
        case {"error": {"message": str(words)}} | {"message": str(words)}:
            pass
        case _:
            words = str(error.body or error.message)
    return valid_text(words[:500].strip().rstrip("."))
