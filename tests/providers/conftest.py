from tests.llm.conftest import _keys_and_no_backoff, serve  # noqa: F401
