import random
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.prices import cost
from checkrein.semconv.events import AgentRun, ModelCall, Usage

NOW_NS, LATER_NS = 1_790_000_000 * 10**9, 1_798_000_000 * 10**9
SONNET = "claude-sonnet-4-5"


def some_usage(chance):
    fresh, read, brief, long = (chance.choice([0, chance.randrange(150_000)]) for _ in range(4))
    at_a_tier = chance.choice([0, 0, 128_000, 200_000, 200_001, 272_000])
    output = chance.randrange(5000)
    return Usage(
        input_tokens=max(fresh + read + brief + long, at_a_tier),
        cache_read_tokens=read,
        cache_write_tokens=brief + long,
        cache_write_1h_tokens=long,
        output_tokens=output,
        reasoning_tokens=chance.randint(0, output),
        web_searches=chance.randrange(3),
    )


def test_costs_are_those_of_the_library_for_the_models_that_it_lists():
    chance, compared = random.Random(1), 0
    for provider in get_snapshot().providers:
        listed = [one for one in provider.models if one.is_match(one.id)]
        for model in chance.sample(listed, min(len(listed), 20)):
            usage, seconds = some_usage(chance), chance.randrange(1_730_000_000, 1_800_000_000)
            counts = usage.model_dump()
            counts["output_reasoning_tokens"] = counts.pop("reasoning_tokens")
            expected = genai_prices.calc_price(
                genai_prices.Usage(**counts),
                model.id,
                provider_id=provider.id,
                genai_request_timestamp=datetime.fromtimestamp(seconds, UTC),
            )
            found = cost(model.id, provider.id, seconds * 10**9, usage)
            assert found == pytest.approx(float(expected.total_price)), (provider.id, model.id)
            compared += 1
    assert compared > 300


def test_a_write_for_an_hour_costs_more():
    usage = Usage(input_tokens=100_000, cache_write_tokens=100_000, cache_write_1h_tokens=100_000)
    assert cost(SONNET, "anthropic", NOW_NS, usage) == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("model", "provider", "dollars"),
    [
        (f"us.anthropic.{SONNET}-20250929-v1:0", "anthropic", 0.33),
        (f"us.anthropic.{SONNET}-20250929-v1:0", "aws.bedrock", 0.33),
        (f"global.anthropic.{SONNET}-20250929-v1:0", None, 0.3),
        (f"{SONNET}@20250929", "anthropic", 0.3),
        (f"publishers/anthropic/models/{SONNET}", None, 0.3),
        (f"anthropic/{SONNET}", None, 0.3),
        (SONNET, "a-gateway", 0.3),
        ("homemade", "anthropic", None),
    ],
)
def test_a_model_is_known_by_any_sellers_id(model, provider, dollars):
    assert cost(model, provider, NOW_NS, Usage(input_tokens=100_000)) == pytest.approx(dollars)


def costs_of(own, delegated):
    def at(name, **fields):
        return {"id": name, "session_id": "s", "stream": "a", "time_ns": NOW_NS, **fields}

    events = [AgentRun(**at("root")), AgentRun(**at("child", parent_id="root"))]
    for run, models in (("root", own), ("child", delegated)):
        events += [
            ModelCall(**at(f"{run}{n}", run_id=run, model=model, usage=Usage(input_tokens=150_000)))
            for n, model in enumerate(models)
        ]
    [root] = [one for one in judge_all(events, Config()) if not one.parent_id]
    return root.cost_usd, root.tree_cost_usd


def test_each_request_has_its_own_model_and_tier():
    found = costs_of([SONNET, SONNET, "claude-haiku-4-5"], ["gpt-4o"])
    assert found == pytest.approx((1.05, 1.425))


def test_a_part_of_a_cost_does_not_pass_for_the_whole():
    assert costs_of([SONNET], ["gpt-4o", "homemade"]) == (pytest.approx(0.45), None)


@pytest.mark.parametrize(
    ("model", "tier", "times"),
    [
        ("gpt-5", "default", 1),
        ("gpt-5", "priority", 2),
        ("gpt-5", "flex", 0.5),
        ("gpt-5", "unheard-of", None),
        (SONNET, "priority", None),
        ("claude-opus-4-8", "fast", 2),
    ],
)
def test_a_service_tier_has_its_own_price_or_none(model, tier, times):
    usage = Usage(input_tokens=100_000, cache_read_tokens=50_000, output_tokens=1000)
    standard = cost(model, None, LATER_NS, usage)
    assert cost(model, None, LATER_NS, usage, tier) == (times and pytest.approx(times * standard))
    assert cost(model, None, LATER_NS, usage) == standard


def test_a_tier_has_no_price_before_the_list_gives_it_one():
    assert cost("gpt-5", None, NOW_NS, Usage(input_tokens=100_000), "priority") is None
