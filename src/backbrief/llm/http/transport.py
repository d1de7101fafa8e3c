"""Sends a call to one HTTP provider in its own dialect."""

import json
from dataclasses import dataclass
from typing import Any

import httpx

from backbrief.llm.http import bodies, replies
from backbrief.llm.http.exchange import HttpResponse, post
from backbrief.llm.http.faults import classify, error_in
from backbrief.llm.presets import Preset
from backbrief.llm.provider import Call, CallError, Reply, Usage
from backbrief.schemas.llm import Result

_ANTHROPIC_VERSION = "2023-06-01"  # the one that gateways know too
_UNCAPPED_TOKENS = 128_000


@dataclass(frozen=True, repr=False)
class HttpTransport:
    preset: Preset
    base_url: httpx.URL
    model: str
    key: str
    extra: dict[str, Any]
    local: bool
    direct: bool
    ollama_cloud: bool

    @property
    def url(self) -> httpx.URL:
        base = self.base_url.raw_path.decode().partition("?")[0].rstrip("/").removesuffix("/chat/completions")
        if self.preset.dialect == "ollama":
            path = base.removesuffix("/chat").removesuffix("/api").removesuffix("/v1") + "/api/chat"
        elif self.preset.dialect == "anthropic":
            path = base.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"
        else:
            path = base + "/chat/completions"
        return self.base_url.copy_with(path=path)

    def send(self, call: Call, seconds: float) -> Reply:
        body = self._body(call)
        document = self._document(post(self.url, self._headers(), body, seconds, direct=self.direct))
        if self.preset.dialect == "ollama":
            return replies.ollama_reply(document, _positive(body["options"].get("num_ctx")))
        if self.preset.dialect == "anthropic":
            return replies.anthropic_reply(document)
        return replies.openai_reply(document)

    def output_cap(self, call: Call) -> int:
        body = self._body(call)
        if self.preset.dialect == "ollama":
            return _positive(body["options"].get("num_predict")) or _UNCAPPED_TOKENS
        cap = _positive(body.get("max_completion_tokens")) or _positive(body.get("max_tokens")) or _UNCAPPED_TOKENS
        return cap * (_positive(body.get("n")) or 1)

    def _body(self, call: Call) -> bodies.Body:
        if self.preset.dialect == "ollama":
            return bodies.ollama_body(self.model, call, self.extra, cloud=self.ollama_cloud)
        build = bodies.anthropic_body if self.preset.dialect == "anthropic" else bodies.openai_body
        return build(self.preset, self.model, call, self.extra)

    def _headers(self) -> dict[str, str]:
        if self.preset.dialect == "anthropic":
            return {"x-api-key": self.key, "anthropic-version": _ANTHROPIC_VERSION}
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    def _document(self, response: HttpResponse) -> dict[str, Any]:
        text = response.body.decode("utf-8-sig", errors="replace")
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            document = None
        failed = not 200 <= response.status < 300
        if isinstance(document, dict):
            error = error_in(document) or (document if failed else None)
            if not error and not failed:
                return document
        elif failed:
            error = "" if text.lstrip().startswith("<") else text  # a page of HTML is no reason
        else:
            raise CallError(Result.ERROR, "the reply is not a JSON object", transient=True, outage=True, usage=Usage())
        raise classify(response, error, dialect=self.preset.dialect, local=self.local)


def _positive(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
