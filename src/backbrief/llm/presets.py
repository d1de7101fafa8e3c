"""The HTTP providers known by name, and how each differs."""

from dataclasses import dataclass, field
from typing import Any, Literal

# Hosted models may think before they answer, and the thinking counts against the output cap.
_THINKING_TOKENS = 4096


@dataclass(frozen=True)
class Preset:
    base_url: str | None
    dialect: Literal["openai", "ollama", "anthropic"] = "openai"
    key_env: str | None = None
    default_model: str | None = None
    cap_field: str = "max_tokens"
    thinking_tokens: int = 0
    local_slots: int | None = None
    """Calls at once when the server is local. More would queue there, and the wait would pass for a timeout."""
    body: dict[str, Any] = field(default_factory=dict)
    thinking_off: dict[str, Any] | None = None
    """Sent in place of `reasoning_effort: "none"`, which this provider would refuse."""


COMPATIBLE = Preset(None, local_slots=4)

PRESETS = {
    "ollama": Preset("http://127.0.0.1:11434", "ollama", local_slots=1),
    "together": Preset(
        "https://api.together.ai/v1",
        key_env="TOGETHER_API_KEY",
        thinking_tokens=_THINKING_TOKENS,
        body={"temperature": 0},
        thinking_off={"reasoning": {"enabled": False}},
    ),
    "openrouter": Preset(
        "https://openrouter.ai/api/v1",
        key_env="OPENROUTER_API_KEY",
        thinking_tokens=_THINKING_TOKENS,
        # Without these, a host may drop the schema, and the router may cut the middle of the prompt.
        body={"provider": {"require_parameters": True}, "plugins": [{"id": "context-compression", "enabled": False}]},
    ),
    "openai": Preset(
        "https://api.openai.com/v1",
        key_env="OPENAI_API_KEY",
        cap_field="max_completion_tokens",
        thinking_tokens=_THINKING_TOKENS,
        body={"store": False},
    ),
    "anthropic": Preset(
        "https://api.anthropic.com/v1", "anthropic", key_env="ANTHROPIC_API_KEY", thinking_tokens=_THINKING_TOKENS
    ),
    "llamacpp": Preset("http://127.0.0.1:8080/v1", default_model="default", local_slots=2, body={"temperature": 0}),
    "vllm": Preset(
        "http://127.0.0.1:8000/v1",
        local_slots=8,
        body={"temperature": 0, "chat_template_kwargs": {"enable_thinking": False}},
    ),
    "lmstudio": Preset("http://127.0.0.1:1234/v1", local_slots=1, body={"temperature": 0}),
}
