import os
import signal

import pytest

# Two test workers share the machine, and the networks are tiny.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Tests are short jobs, which would otherwise leave the compiled loops untried.
os.environ.setdefault("RLCOURSE_COMPILE_AT_ONCE", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
# A shell's background job ignores Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def plain_loops(monkeypatch):
    """Loops that are not in the cache stay plain Python, for tests that are not about compiling."""
    from rl_agents.compiling import binding

    monkeypatch.setenv(binding.AT_ONCE, "0")
    token = binding.instead_of_compiling.set(lambda: None)
    yield
    binding.instead_of_compiling.reset(token)
