"""What requests cost at list prices, from the data in `genai-prices`.

The library's own `calc_price` is too slow for every request of every evaluation, and remembers
each name that it is asked about. So it only finds the prices, and the sums are done here.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from checkrein.semconv.events import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

    from checkrein.semconv.results import Tokens

_LONGEST_NAME = 256
# The conventions' names that the price list does not know, or takes for another seller's.
_SELLERS = {
    "azure.ai.inference": "azure",
    "azure.ai.openai": "azure",
    "gcp.gen_ai": "google",
    "x_ai": "x-ai",
}
_MINUTE_NS = 60 * 10**9
_STANDARD = ("auto", "default", "standard", "on_demand")  # as service tiers
_TIER_KEYS = ("service_tier", "speed", "processing")  # what the price list calls one
_CLOUD_IDS = {
    "aws": re.compile(r"^arn:aws|^(?:[a-z-]{2,6}\.)?(?:anthropic|amazon|meta|mistral|openai)\."),
    "google": re.compile(r"@\d{8}|^(?:projects|publishers)/"),
}


def cost(
    model: str | None, provider: str | None, time_ns: int, usage: Usage, service: str | None = None
) -> float | None:
    """One request's cost in US dollars. None if its input or its price is not known."""
    if usage.input_tokens is None or not (tiers := _tiers(model, provider, time_ns, service)):
        return None
    rates = tiers.rates[bisect_left(tiers.starts, usage.input_tokens)]
    for_an_hour = min(usage.cache_write_1h_tokens or 0, usage.cache_write_tokens or 0)
    reasoning = min(usage.reasoning_tokens or 0, usage.output_tokens or 0)
    return (
        _of_tokens(usage, rates)
        + for_an_hour * (rates.cache_write_1h - rates.cache_write)
        + reasoning * (rates.reasoning - rates.output)
        + (usage.web_searches or 0) * rates.web_search
        + rates.request
    )


def cost_of_sum(
    model: str | None, provider: str | None, time_ns: int, tokens: Tokens | Usage
) -> float | None:
    """The cost of requests of which only the sum is known: at the first tier, with no fees."""
    if tokens.input_tokens is None or not (tiers := _tiers(model, provider, time_ns)):
        return None
    return _of_tokens(tokens, tiers.rates[0])


class _Rates(NamedTuple):
    """Dollars for one of each."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float
    reasoning: float
    web_search: float
    request: float


class _Tiers(NamedTuple):
    starts: list[int]  # a request with more input tokens than one of these pays the next rates
    rates: list[_Rates]


class _Listing(NamedTuple):
    model: ModelInfo
    tiers: dict[tuple[int, ...], _Tiers]  # by the `id`s of the prices in force, and their variants


def _of_tokens(tokens: Tokens | Usage, rates: _Rates) -> float:
    read, written = tokens.cache_read_tokens or 0, tokens.cache_write_tokens or 0
    return (
        max(0, (tokens.input_tokens or 0) - read - written) * rates.input
        + read * rates.cache_read
        + written * rates.cache_write
        + (tokens.output_tokens or 0) * rates.output
    )


def _tiers(
    model: str | None, provider: str | None, time_ns: int, service: str | None = None
) -> _Tiers | None:
    if not model or len(model) > _LONGEST_NAME:
        return None
    provider, service = provider and provider[:_LONGEST_NAME], service and service[:_LONGEST_NAME]
    return _tiers_in(time_ns // _MINUTE_NS, model, provider, service)


@lru_cache(1024)
def _tiers_in(minute: int, model: str, provider: str | None, service: str | None) -> _Tiers | None:
    """Prices change on the minute."""
    if not (listing := _listing(model, provider)):
        return None
    at = datetime.fromtimestamp(minute * 60, UTC)
    prices = listing.model.get_prices(at)
    key: tuple[int, ...] = (id(prices),)
    if service and service not in _STANDARD:
        context = dict.fromkeys(_TIER_KEYS, service)
        asked = (v for v in listing.model.price_variants or () if v.when.items() <= context.items())
        if not (variants := [v for v in asked if not v.constraint or v.constraint.active(at)]):
            return None
        prices, key = listing.model.get_prices(at, context), (*key, *map(id, variants))
    if key not in listing.tiers:
        listed = vars(prices).values()
        starts = sorted({tier.start for price in listed for tier in getattr(price, "tiers", ())})
        rates = [_rates(prices, size) for size in (0, *(start + 1 for start in starts))]
        listing.tiers[key] = _Tiers(starts, rates)
    return listing.tiers[key]


@lru_cache(1024)
def _listing(model: str, provider: str | None) -> _Listing | None:
    from genai_prices.data_snapshot import DataSnapshot, get_snapshot  # slow to import

    # A snapshot of its own, so that the names are forgotten with it.
    snapshot = DataSnapshot(get_snapshot().providers, from_auto_update=False)
    for seller in _sellers(model, provider):
        try:
            return _Listing(snapshot.find_provider_model(model, None, seller, None)[1], {})
        except LookupError:
            continue
    return None


def _sellers(model: str, provider: str | None) -> list[str | None]:
    """Whose lists to look in, in order. `litellm` stands for the seller in `seller/model`."""
    # Anthropic's client reports its own name when it talks to a cloud, whose ids give it away.
    named = [] if provider in (None, "anthropic") else [_SELLERS.get(provider or "", provider)]
    clouds = [cloud for cloud, ids in _CLOUD_IDS.items() if ids.search(model)]
    return [*named, *clouds, provider, None, "litellm"]


def _rates(prices: ModelPrice, input_tokens: int) -> _Rates:
    """A part that has no price of its own costs what the whole does."""

    def rate(name: str, otherwise: float = 0) -> float:
        price: Any = getattr(prices, name)
        if price is None:
            return otherwise
        reached = [tier.price for tier in getattr(price, "tiers", ()) if input_tokens > tier.start]
        per = 10**6 if name.endswith("_mtok") else 10**3
        return float(reached[-1] if reached else getattr(price, "base", price)) / per

    fresh, output = rate("input_mtok"), rate("output_mtok")
    written = rate("cache_write_mtok", fresh)
    return _Rates(
        input=fresh,
        cache_read=rate("cache_read_mtok", fresh),
        cache_write=written,
        cache_write_1h=rate("cache_write_1h_mtok", written),
        output=output,
        reasoning=rate("output_reasoning_mtok", output),
        web_search=rate("web_searches_kcount"),
        request=rate("requests_kcount"),
    )
