"""List prices of models, from the table that ships with genai-prices. Nothing here goes online."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

_LOCAL_SERVERS = ("ollama", "llamacpp", "vllm", "lmstudio", "local", "mlx", "oss")
# A subscription's own rates say little about the work, so the maker's list price comes first.
_SUBSCRIPTIONS = ("copilot", "codex", "cursor")
_LONGEST_NAME = 200
_MOST_TOKENS = 10**15


def price(
    model: str | None,
    provider: str | None,
    *,
    input: int | None,
    output: int | None,
    cache_read: int | None = 0,
    cache_write: int | None = 0,
    at: datetime | None = None,
    is_total: bool = False,
) -> float | None:
    """US dollars, or None when the price is not known. `input` leaves out the cached tokens.

    `is_total` marks a sum over several calls, whose size says nothing of a long-context tier.
    """
    counts = (input or 0, output or 0, cache_read or 0, cache_write or 0)
    if not model or len(model) > _LONGEST_NAME or not all(0 <= count < _MOST_TOKENS for count in counts):
        return None
    if (input is None and output is None) or (rates := _find_rates(model, provider)) is None:
        return None
    return rates.cost(counts, at or datetime.now(UTC), is_total)


def load_prices() -> None:
    """Loads the price list ahead of the first look-up, for a process that is about to fork."""
    from genai_prices.data_snapshot import get_snapshot

    get_snapshot()


@dataclass(frozen=True)
class _Rate:
    """Dollars for a million tokens. Past a tier's start, every token of the call pays that tier's price."""

    base: float
    tiers: tuple[tuple[int, float], ...] = ()

    def at_size(self, input_tokens: int) -> float:
        return next((rate for start, rate in reversed(self.tiers) if input_tokens > start), self.base)


class _ModelRates:
    """A model's rates. The library's own sum checks its whole table on each call, which is too slow for an import."""

    def __init__(self, model: "ModelInfo") -> None:
        self._model = model
        self._rates: dict[int, tuple[_Rate, ...] | None] = {}

    def cost(self, counts: tuple[int, int, int, int], at: datetime, is_total: bool) -> float | None:
        try:
            prices = self._model.get_prices(at if at.tzinfo else at.replace(tzinfo=UTC))
        except (OverflowError, ValueError):
            return None
        if id(prices) not in self._rates:
            self._rates[id(prices)] = _token_rates(prices)
        if (rates := self._rates[id(prices)]) is None:
            return None
        size = 0 if is_total else counts[0] + counts[2] + counts[3]
        tokens = sum(count * rate.at_size(size) for count, rate in zip(counts, rates, strict=True)) / 1e6
        return tokens + _rate(prices, "requests_kcount", _Rate(0)).base / 1000


def _token_rates(prices: "ModelPrice") -> tuple[_Rate, ...] | None:
    """In the order input, output, cache read, cache write."""
    fresh = _rate(prices, "input_mtok", _Rate(0))
    output = _rate(prices, "output_mtok", _Rate(0))
    if not fresh.base and not output.base:
        return None
    return fresh, output, _rate(prices, "cache_read_mtok", fresh), _rate(prices, "cache_write_mtok", fresh)


def _rate(prices: "ModelPrice", name: str, otherwise: _Rate) -> _Rate:
    if (value := vars(prices).get(name)) is None:
        return otherwise
    tiers = tuple((tier.start, float(tier.price)) for tier in getattr(value, "tiers", ()))
    return _Rate(float(getattr(value, "base", value)), tiers)


@lru_cache(maxsize=4096)
def _find_rates(model: str, provider: str | None) -> _ModelRates | None:
    model, provider = model.strip().lower(), (provider or "").strip().lower()
    if _is_local(provider) or ("/" in model and _is_local(model.partition("/")[0])):
        return None
    from genai_prices.data_snapshot import get_snapshot  # most of a second, which most commands never need

    for name, seller in _lookups(model, provider):
        with suppress(LookupError):
            return _ModelRates(get_snapshot().find_provider_model(name, None, seller, None)[1])
    return None


def _is_local(provider: str) -> bool:
    return "".join(filter(str.isalnum, provider)).startswith(_LOCAL_SERVERS)


def _lookups(model: str, provider: str) -> Iterator[tuple[str, str | None]]:
    """The ways to look a name up, the most exact first. With no seller, the model's name implies its maker."""
    model = model.partition("[")[0]  # as in claude-sonnet-4-5[1m]
    prefix, _, rest = model.partition("/")
    if provider and not any(word in provider for word in _SUBSCRIPTIONS):
        yield model, provider
    if rest:
        yield rest, prefix
        yield model, "openrouter"
    bare = model.rpartition("/")[2]
    # A tag such as `:20b` or `:free` names a copy that is not sold at the maker's price.
    if ":" not in bare:
        yield bare, None
        yield bare.replace(".", "-"), None
    if provider:
        yield model, provider
