"""What each preset puts on the wire."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from backbrief.llm.answers import wire_schema
from backbrief.llm.presets import PRESETS
from backbrief.schemas.summary import Answer
from tests.llm.asking import GOOD, QUESTION, Note, ask_alone
from tests.support.provider import Say

SCHEMA = wire_schema(Note)


@pytest.fixture
def sent(serve):
    server = serve(GOOD)

    def send(provider, **more):
        assert ask_alone(server.entry(provider, **more)).answer == Note(**GOOD)
        return server.requests[-1]

    send.origin = server.url.removesuffix("/v1")
    return send


@pytest.mark.parametrize("name", [*PRESETS, "my-gateway", "LM Studio", "llama.cpp"])
def test_every_provider_gets_the_question_and_has_its_tokens_counted(serve, name):
    server = serve(Say(GOOD, 321, 45))
    outcome = ask_alone(server.entry(name))
    (request,), (attempt,) = server.requests, outcome.attempts
    assert (request.system, request.user) == (QUESTION.system, QUESTION.user)
    assert json.dumps(SCHEMA) in json.dumps(request.body)
    assert (outcome.answer.text, outcome.provider, outcome.model) == ("fine", name, "fake-model")
    assert (attempt.input_tokens, attempt.output_tokens, attempt.tries, attempt.cost_usd) == (321, 45, 1, None)


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/api", "/api/chat", "/v1/chat/completions"])
def test_ollama_is_called_on_its_native_route(sent, ending):
    assert sent("ollama", baseUrl=sent.origin + ending).path == "/api/chat"


def test_ollama_may_never_cut_the_prompt(sent):
    body = sent("ollama", body={"reasoning_effort": "none", "truncate": True, "stream": True}).body
    assert (body["truncate"], body["shift"], body["stream"], body["think"]) == (False, False, False, False)
    assert body["options"] == {"num_ctx": 24576, "num_predict": 200, "temperature": 0}
    assert "reasoning_effort" not in body


def test_ollamas_context_follows_max_input_chars_alone(serve):
    server = serve(GOOD)
    for changes in ({}, {"user": "x" * 20000, "max_output_tokens": 900}, {"max_input_chars": 90000}):
        ask_alone(server.entry("ollama"), **changes)
    usual, longer_prompt, larger_limit = (request.body["options"]["num_ctx"] for request in server.requests)
    assert usual == longer_prompt < larger_limit


def test_openai_style_settings_reach_ollama_as_options(sent):
    body = sent("ollama", body={"max_tokens": 77, "seed": 4, "keep_alive": "1h", "options": {"num_ctx": 4096}}).body
    assert body["options"] == {"num_ctx": 4096, "num_predict": 77, "temperature": 0, "seed": 4}
    assert body["keep_alive"] == "1h"


def test_an_ollama_cloud_model_reads_the_schema_in_its_prompt(sent):
    request = sent("ollama", model="gpt-oss:120b-cloud")
    assert json.dumps(SCHEMA) in request.system
    assert "format" not in request.body


def test_openai_gets_its_own_cap_field_no_temperature_and_no_storage(sent):
    request = sent("openai")
    assert request.headers["authorization"] == "Bearer invented-openai-key-8F3kQ0zL"
    assert request.body.keys() == {"model", "messages", "stream", "store", "max_completion_tokens", "response_format"}
    assert request.body["store"] is False
    assert request.body["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize("ending", ["", "/v1"])
def test_anthropic_gets_its_own_headers_and_no_sampling_settings(sent, ending):
    request = sent("anthropic", baseUrl=sent.origin + ending)
    assert request.path == "/v1/messages"
    assert request.headers["x-api-key"] == "invented-anthropic-key-8F3kQ0zL"
    assert request.headers["anthropic-version"]
    assert request.body.keys() == {"model", "system", "messages", "stream", "max_tokens", "output_config"}


def test_openrouter_must_keep_the_schema_and_the_whole_prompt(sent):
    body = sent("openrouter", body={"provider": {"zdr": True}}).body
    assert body["provider"] == {"require_parameters": True, "zdr": True}
    assert body["plugins"] == [{"id": "context-compression", "enabled": False}]


def test_together_is_told_not_to_think_in_its_own_words(sent):
    body = sent("together", body={"reasoning_effort": "none"}).body
    assert body["reasoning"] == {"enabled": False}
    assert "reasoning_effort" not in body


def test_null_in_the_body_takes_a_field_out(sent):
    assert "temperature" not in sent("vllm", body={"temperature": None}).body


def test_another_name_sends_only_the_key_that_it_names(sent, monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", " abc123\n")
    assert "authorization" not in sent("gateway").headers
    assert sent("gateway", apiKeyEnv="GATEWAY_KEY").headers["authorization"] == "Bearer abc123"


def test_a_query_in_the_address_is_kept(sent):
    assert sent("gateway", baseUrl=f"{sent.origin}/x/?api-version=7").path == "/x/chat/completions?api-version=7"


def test_a_lone_surrogate_in_the_prompt_is_still_sent(serve):
    assert ask_alone(serve(GOOD).entry(), user="clipped \ud83d").answer


def test_the_wire_schema_is_inlined_closed_and_free_of_bounds():
    class Inner(BaseModel):
        """Words for programmers."""

        title: str = Field("", max_length=5)
        kind: Literal["a", "b"]

    class Outer(BaseModel):
        items: list[Inner] = Field(max_length=3)

    inner = {"title": {"type": "string"}, "kind": {"type": "string", "enum": ["a", "b"]}}
    closed = {"type": "object", "additionalProperties": False}
    items = {"type": "array", "items": {**closed, "properties": inner, "required": ["title", "kind"]}}
    assert wire_schema(Outer) == {**closed, "properties": {"items": items}, "required": ["items"]}


def test_the_wire_schema_keeps_the_order_of_a_summarys_fields():
    assert list(wire_schema(Answer)["properties"]) == list(Answer.model_fields)
    assert "$" not in json.dumps(wire_schema(Answer))
