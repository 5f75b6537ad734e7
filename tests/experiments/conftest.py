import pytest


@pytest.fixture
def _in_python(monkeypatch):
    """For short runs whose loops no other test would compile."""
    monkeypatch.setenv("RLCOURSE_COMPILE_AT_ONCE", "0")
