"""Training one agent, with checkpoints."""

import contextlib
import os
import time
from types import FunctionType
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from tqdm.auto import tqdm

from rl_agents.experiments.comparison.dependencies import Dependencies
from rl_agents.experiments.comparison.fingerprint import is_users
from rl_agents.experiments.environments import EnvLike, EnvMaker
from rl_agents.experiments.models import ORIGIN, table_digest
from rl_agents.experiments.notation import read_value, write_value
from rl_agents.experiments.recipe import Budget, Recipe, episodes_of
from rl_agents.experiments.run_files import RunFiles
from rl_agents.experiments.writing import locked
from rl_agents.stepping.world import NEVER
from rl_envs.checks import whole_number

SECONDS_BETWEEN_SAVES = 60.0

_SECONDS_BETWEEN_LOOKS = 0.1
# Saving a large replay buffer should take no more than a twentieth of the run.
_WORK_PER_SAVE = 20


def train(
    agent: str | type,
    env: EnvLike,
    steps: float | None = None,
    *,
    episodes: float | None = None,
    seed: int | None = None,
    env_options: dict[str, Any] | None = None,
    shipped: bool = True,
    out: str | os.PathLike[str] | None = None,
    checkpoint_every: float | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Any:
    """Train one of our agents with `settings`, laid over the shipped ones, and return it.

    :param steps: the run's whole length, unless `episodes` end it sooner; by default, the shipped length
    :param seed: 0 by default
    :param out: the model's file. It is written every minute, on Ctrl-C and at the end.
    :param checkpoint_every: also keep a copy after each this many steps, in a folder beside `out`
    :param resume: go on from `out`, if it is there, until the run has its whole length
    """
    maker = EnvMaker.of(env, env_options)
    recipe = Recipe.of(agent, maker, settings, shipped)
    if not recipe.is_ours:
        raise ValueError(
            f"{recipe.name} saves pickles, so `train` does not run it: use `compare` or `zoo train`"
        )
    if out is None and (resume or checkpoint_every is not None):
        raise ValueError("Resuming and checkpoints need `out`, the model's file")
    if resume and overwrite:
        raise ValueError("A run can be resumed or overwritten, not both")
    period = NEVER if checkpoint_every is None else whole_number("checkpoint_every", checkpoint_every)
    files = None if out is None else RunFiles(out)

    with locked(files.model) if files else contextlib.nullcontext():
        if files and resume and files.model.exists():
            model = _reopen(files, recipe, maker, settings, seed)
            done = model.num_timesteps
            if done >= period and done % period < model.n_envs and not files.checkpoint(done).exists():
                files.keep_checkpoint(done)  # the run was killed between the two files
            if steps is None and episodes is None:
                steps, episodes = (getattr(model, ORIGIN)[count] for count in ("steps", "episodes"))
        else:
            if files:
                files.claim(overwrite)
            model = recipe.build(maker, seed or 0)
            setattr(model, ORIGIN, _origin(recipe, maker, model.env))
        _learn(model, Budget.of(steps, episodes, recipe.usual_steps), files, period, progress)
    return model


def _origin(recipe: Recipe, env: EnvMaker, vector: Any) -> dict[str, Any]:
    return {
        "env": env.name,
        "env_options": env.options,
        "table": table_digest(vector.unwrapped.envs[0]),
        "code": _code_digests(recipe, vector),
        "settings": {name: write_value(value) for name, value in recipe.settings.items()},
    }


def _code_digests(recipe: Recipe, vector: Any) -> dict[str, str]:
    """Of the user's own classes and functions, which the file knows only by name."""
    parts = recipe.settings | {
        "the agent": recipe.agent,
        "the environment": type(vector.unwrapped.envs[0].unwrapped),
    }
    return {
        name: Dependencies(part).digest
        for name, part in parts.items()
        if isinstance(part, type | FunctionType) and is_users(part)
    }


def _learn(model: Any, budget: Budget, files: RunFiles | None, period: int, progress: bool) -> None:
    getattr(model, ORIGIN).update(steps=budget.steps, episodes=budget.episodes)
    total, unit = (budget.episodes, " episodes") if budget.episodes else (budget.steps, " steps")
    with tqdm(
        total=total, unit=unit, unit_scale=True, leave=False, disable=None if progress else True
    ) as bar:
        try:
            budget.spend(model, _Supervisor(files, period, bar, counts_episodes=bool(budget.episodes)))
        except KeyboardInterrupt as interrupt:
            if files and model.num_timesteps:
                files.save(model)
                interrupt.add_note(f"{files.model} holds {model.num_timesteps:,} steps, and can be resumed.")
            raise
    if files:
        files.save(model)


def _reopen(files: RunFiles, recipe: Recipe, env: EnvMaker, asked: dict[str, Any], seed: int | None) -> Any:
    """The saved run, provided that all that is asked for now agrees with it."""
    code = {name: recipe.settings[name] for name in asked.keys() & {"policy_kwargs"}}
    code |= {name: value for name, value in asked.items() if callable(value)}
    saved = recipe.agent.load(files.model, custom_objects=code)
    origin = getattr(saved, ORIGIN, None)
    if origin is None:
        raise ValueError(f"{files.model} was not written by `train`, so it has no run to resume")
    given = recipe.settings if "preset" in asked else asked.keys() & recipe.settings.keys()
    pairs = {
        name: (origin["settings"].get(name, _in_force(saved, name)), recipe.settings[name]) for name in given
    }
    pairs |= {"environment": (write_value(origin["env"]), env.name)}
    pairs |= {"environment options": (write_value(_sorted(origin["env_options"])), _sorted(env.options))}
    pairs |= {} if seed is None else {"seed": (write_value(saved.seed), seed)}
    for name, (then, now) in pairs.items():
        if then != write_value(now) and not (isinstance(now, int | float) and read_value(then) == now):
            raise ValueError(f"{files.model} was trained with {name} {then}, not {write_value(now)}")
    vector = env.make_vector(saved.n_envs)
    today = _origin(recipe, env, vector)
    if origin["table"] not in (None, today["table"]):
        raise ValueError(f"{env.name} has been edited since {files.model} was trained on it")
    for name, digest in origin.get("code", {}).items():
        if today["code"].get(name, digest) != digest:
            raise ValueError(
                f"The code of {name} has been edited since {files.model} was trained with it. "
                "To go on all the same, load the model in Python and call `learn`."
            )

    model = recipe.agent.load(files.model, vector, custom_objects=code, force_reset=False)
    if hasattr(model, "load_replay_buffer"):
        files.settle_buffer(model)
        model.load_replay_buffer(files.buffer)
    return model


def _in_force(model: Any, name: str) -> str:
    return write_value(getattr(model, name, None))


def _sorted(options: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(options.items()))


class _Supervisor(BaseCallback):
    """Looks in about ten times a second to move the bar, and saves when it is time."""

    def __init__(self, files: RunFiles | None, period: int, bar: Any, counts_episodes: bool) -> None:
        super().__init__()
        self.files, self.period, self.bar, self.counts_episodes = files, period, bar, counts_episodes
        self._stride, self._calls_at_last_look = 1, 0

    def _on_training_start(self) -> None:
        self._last_look = time.monotonic()
        self._next_save = self._last_look + SECONDS_BETWEEN_SAVES
        self._checkpoints = self.model.num_timesteps // self.period

    def steps_until_due(self) -> int:
        until_checkpoint = self.period - self.model.num_timesteps % self.period
        return min(self._stride, -(-until_checkpoint // self.model.n_envs))

    def _on_step(self) -> bool:
        now = time.monotonic()
        rate = (self.n_calls - self._calls_at_last_look) / max(now - self._last_look, 1e-6)
        self._stride = max(1, int(min(4 * self._stride, rate * _SECONDS_BETWEEN_LOOKS)))
        self.bar.update(
            (episodes_of(self.model) if self.counts_episodes else self.num_timesteps) - self.bar.n
        )
        checkpoints = self.num_timesteps // self.period
        if self.files and (checkpoints > self._checkpoints or now >= self._next_save):
            self.files.save(self.model)
            if checkpoints > self._checkpoints:
                self.files.keep_checkpoint(self.model.num_timesteps)
            took = time.monotonic() - now
            self._next_save = now + max(SECONDS_BETWEEN_SAVES, _WORK_PER_SAVE * took)
        self._checkpoints, self._last_look = checkpoints, time.monotonic()
        self._calls_at_last_look = self.n_calls
        return True
