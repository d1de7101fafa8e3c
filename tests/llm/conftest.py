from contextlib import ExitStack

import pytest
from tenacity import wait_none

from backbrief.llm import attempt
from tests.support.provider import FakeProvider


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *script: stack.enter_context(FakeProvider(*script))


@pytest.fixture(autouse=True)
def _keys_and_no_backoff(_guarded_test, monkeypatch):
    monkeypatch.setattr(attempt, "_BACKOFF", wait_none())
    for name in ("TOGETHER", "OPENROUTER", "OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{name}_API_KEY", f"invented-{name.lower()}-key-8F3kQ0zL")
