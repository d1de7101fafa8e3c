from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from backbrief.llm.prices import price

AT = datetime(2026, 12, 1, 12, tzinfo=UTC)
CALL = {"input": 1000, "output": 500, "cache_read": 20000, "cache_write": 3000, "at": AT}


@pytest.mark.parametrize("fresh", [1000, 900_000])
def test_the_quick_sum_agrees_with_the_librarys_own(fresh):
    usage = Usage(input_tokens=fresh + 23000, output_tokens=500, cache_read_tokens=20000, cache_write_tokens=3000)
    sellers = [each for each in providers if each.id in {"anthropic", "openai", "google", "together", "deepseek"}]
    models = [(model.id, seller.id) for seller in sellers for model in seller.models if model.is_match(model.id)]
    ours = {each: cost for each in models if (cost := price(*each, **CALL | {"input": fresh}))}
    theirs = {
        (model, seller): float(calc_price(usage, model, provider_id=seller, genai_request_timestamp=AT).total_price)
        for model, seller in ours
    }
    assert len(ours) > 100
    assert ours == pytest.approx(theirs)


def test_a_total_is_not_priced_at_the_long_context_tier():
    def cost(tokens, **more):
        return price("gemini-2.5-pro", None, input=tokens, output=0, at=datetime(2025, 9, 1, tzinfo=UTC), **more)

    assert cost(1_000_000, is_total=True) == pytest.approx(1000 * cost(1000))
    assert cost(1_000_000) > cost(1_000_000, is_total=True)


@pytest.mark.parametrize(
    ("model", "provider", "listed"),
    [
        ("gpt-5-codex", "openai-codex", ("gpt-5-codex", "openai")),
        ("claude-haiku-4.5", "github-copilot", ("claude-haiku-4-5", "anthropic")),
        ("claude-sonnet-4-5[1m]", None, ("claude-sonnet-4-5", "anthropic")),
        ("openai/GPT-4o", None, ("gpt-4o", "openai")),
        ("gpt-5-mini", "some-gateway", ("gpt-5-mini", "openai")),
        ("openrouter/google/gemini-2.5-flash", None, ("google/gemini-2.5-flash", "openrouter")),
    ],
)
def test_other_spellings_and_billing_providers_get_the_list_price(model, provider, listed):
    assert price(model, provider, **CALL) == price(*listed, **CALL) > 0


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        *[("gpt-4o", server) for server in ("ollama", "LM Studio", "llama.cpp", "vllm")],
        *[(model, None) for model in ("ollama/gpt-4o", "gpt-oss:20b", "<synthetic>", "", None, "/", "\0", "x" * 999)],
    ],
    ids=lambda value: repr(value)[:20],
)
def test_local_and_unknown_models_are_unpriced_and_not_free(model, provider):
    assert price(model, provider, **CALL) is None


@pytest.mark.parametrize("tokens", [-1, 10**400, None])
def test_counts_that_make_no_sense_are_unpriced(tokens):
    assert price("gpt-4o", None, input=tokens, output=tokens) is None
