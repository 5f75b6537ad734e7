PYTHON ?= python3
BIN := .venv/bin
# The tests start many processes, and each would otherwise parse all our sources anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: chromium gpu-check demo play test test-slow bench sweep

demo: .venv/installed
	$(BIN)/rlcourse demo

play: .venv/installed
	$(BIN)/rlcourse play

test:
	$(MAKE) -j2 .venv/installed chromium
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadgroup

test-slow: .venv/installed chromium
	$(BIN)/pytest -q -n 2 --dist loadgroup -m slow

# The playground's tests need a browser, and fail without one. Only root can have it installed here.
chromium:
	@if ! { command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null \
		&& [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq; \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends chromium fonts-dejavu-core; \
	fi

# Fails without a CUDA device. It needs a CUDA build of torch in .venv.
gpu-check: .venv/installed
	$(BIN)/python -m benchmarks.dqn_gpu

# Rewrites the tables of docs/performance.md. JOBS picks rows by their titles, as in `make bench JOBS=PPO`.
bench: .venv-bench/installed .venv-bettermdptools/installed .venv-rejax/installed
	.venv-bench/bin/python -m benchmarks.jobs '$(JOBS)'

# Rewrites benchmarks/sweep.csv. GROUPS picks a part, as in `make sweep GROUPS=planning`.
sweep: .venv-bench/installed .venv-rejax/installed
	.venv-bench/bin/python -m benchmarks.sweep $(GROUPS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e '.[dev]'
	touch $@

.venv-bench/installed: pyproject.toml constraints.txt benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet -c constraints.txt -e '.[atari,zoo]' -r benchmarks/requirements.txt
	touch $@

# bettermdptools pins NumPy below 2, so it lives apart.
.venv-bettermdptools/installed:
	$(PYTHON) -m venv .venv-bettermdptools
	.venv-bettermdptools/bin/pip install --quiet bettermdptools
	touch $@

# So does rejax, which needs an older JAX.
.venv-rejax/installed:
	$(PYTHON) -m venv .venv-rejax
	.venv-rejax/bin/pip install --quiet rejax==0.1.3 gymnax==0.0.9 jax==0.6.2
	touch $@
