"""A model for each run. On a small table, making the environment and the agent would take a third of a run."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from rl_agents import DynaQ, OnlineAgent
from rl_agents.experiments.comparison.plan import Plan
from rl_envs import NoTableError
from rl_envs.inspection import inspect_env

_MOST_KEPT_VALUES, _MOST_KEPT_MODELS = 10_000, 256


class Supply:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._kept_envs = functools.cache(plan.env.make_vector)
        self._kept_models: dict[int, tuple[Any, list[Any]]] = {}
        # A seeded reset makes an environment as new if it is known to be nothing but its table.
        self._n_values: int | None = None
        if plan.env.makes_equal_copies:
            with contextlib.suppress(NoTableError), contextlib.closing(plan.env.make()) as env:
                self._n_values = inspect_env(env).mdp.legal.size

    @contextlib.contextmanager
    def model(self, variant: int, seed: int) -> Iterator[Any]:
        """One that cannot be told from a new one."""
        recipe = self._plan.variants[variant].recipe
        if self._n_values is None or not recipe.is_stock:
            with contextlib.closing(self._plan.env.make_vector(recipe.n_envs)) as vector:
                yield recipe.build_on(vector, seed)
        elif variant in self._kept_models:
            yield _restarted(*self._kept_models[variant], seed)
        else:
            model = recipe.build_on(self._kept_envs(recipe.n_envs), seed)
            has_room = self._n_values <= _MOST_KEPT_VALUES and len(self._kept_models) < _MOST_KEPT_MODELS
            if has_room and recipe.is_tabular and _knows_only_its_tables(model):
                tables = [tensor.numpy() for tensor in model.policy.state_dict().values()]
                self._kept_models[variant] = model, [(table, table.copy()) for table in tables]
            yield model


def _knows_only_its_tables(model: Any) -> bool:
    """All else is about unfinished episodes, which `learn` drops when it starts from step 0."""
    return isinstance(model, OnlineAgent) and not isinstance(model, DynaQ)


def _restarted(model: Any, tables: list[Any], seed: int) -> Any:
    for table, at_first in tables:
        table[...] = at_first
    model.seed, model.num_timesteps = seed, 0
    model.set_random_seed(seed)
    return model
