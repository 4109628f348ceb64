"""What a call has cost so far."""

from dataclasses import asdict, dataclass

from genai_prices import Usage, calc_price

from autoresearch.config.schema import Price

CHARS_PER_TOKEN = 4  # for a reply that was cut off before the provider counted it


@dataclass(frozen=True)
class Tokens:
    input_tokens: int = 0  # all of them, cached or not
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0  # a part of those written


def list_price(provider: str | None, model: str, tokens: Tokens) -> float | None:
    """From the price list that genai-prices ships; nothing is fetched."""
    if provider is None:
        return None
    try:
        return float(calc_price(Usage(**asdict(tokens)), model, provider_id=provider).total_price)
    except (LookupError, ValueError):
        return None


class CostMeter:
    def __init__(self, price: Price | None) -> None:
        self.usd: float | None = 0.0  # None once any part is unknown
        self.last_usd = 0.0  # of the last reply
        self.model: str | None = None  # the last to answer
        self.input_tokens = self.output_tokens = 0
        self._price = price

    def add(self, model: str, tokens: Tokens, listed_usd: float | None) -> None:
        """Count one reply. The rung's own price, if it has one, comes before the listed one."""
        self.model = model
        self.input_tokens += tokens.input_tokens
        self.output_tokens += tokens.output_tokens
        usd = _cost(self._price, tokens) if self._price else listed_usd
        self.last_usd = usd or 0.0
        self.charge(usd)

    def charge(self, usd: float | None) -> None:
        self.usd = None if usd is None or self.usd is None else self.usd + usd


def _cost(price: Price, tokens: Tokens) -> float:
    cached = price.input if price.cached_input is None else price.cached_input
    fresh = tokens.input_tokens - tokens.cache_read_tokens
    return (fresh * price.input + tokens.cache_read_tokens * cached + tokens.output_tokens * price.output) / 1e6
