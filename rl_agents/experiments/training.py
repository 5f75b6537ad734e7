"""Training one agent, with checkpoints."""

import contextlib
import os
import random
from inspect import isfunction
from typing import Any

import gymnasium as gym
import numpy as np

from rl_agents.experiments.budget import Budget
from rl_agents.experiments.checkpoints import PeriodicSaving
from rl_agents.experiments.dependencies import Dependencies
from rl_agents.experiments.progress import Progress
from rl_agents.experiments.run_files import RunFiles
from rl_agents.naming.agent_spec import AgentSpec
from rl_agents.naming.environments import EnvLike, EnvMaker, layers_of
from rl_agents.naming.fingerprint import is_users
from rl_agents.naming.notation import read_value, write_value
from rl_agents.sources import is_ours
from rl_agents.stepping.world import NEVER
from rl_agents.trained.loading import ORIGIN, differs_from, making_digest, table_digest
from rl_agents.writing import locked
from rl_envs.checks import whole_number

SECONDS_BETWEEN_SAVES = 60.0
# The state of these differs from one start to the next without any edit.
_RESTLESS = gym.Env, np.random.Generator, np.random.RandomState, random.Random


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
    :param progress: show the latest episodes' mean return on standard error
    """
    maker = EnvMaker.of(env, env_options)
    spec = AgentSpec.of(agent, maker, settings, shipped)
    if not spec.is_ours:
        raise ValueError(
            f"{spec.name} saves pickles, so `train` does not run it: use `compare` or `zoo train`"
        )
    if out is None and (resume or checkpoint_every is not None):
        raise ValueError("Resuming and checkpoints need `out`, the model's file")
    if resume and overwrite:
        raise ValueError("A run can be resumed or overwritten, not both")
    period = NEVER if checkpoint_every is None else whole_number("checkpoint_every", checkpoint_every)
    files = None if out is None else RunFiles(out)

    with locked(files.model) if files else contextlib.nullcontext():
        if files and resume and files.model.exists():
            model = _reopen(files, spec, maker, settings, seed)
            done = model.num_timesteps
            if done >= period and done % period < model.n_envs and not files.checkpoint(done).exists():
                files.keep_checkpoint(done)  # the run was killed between the two files
            if steps is None and episodes is None:
                steps, episodes = (getattr(model, ORIGIN)[count] for count in ("steps", "episodes"))
        else:
            if files:
                files.claim(overwrite)
            maker = maker.native_if(lambda: True)
            model = spec.build(maker, seed or 0)
            setattr(model, ORIGIN, _origin(spec, maker, model.env))
        _learn(model, maker, Budget.of(steps, episodes, spec.usual_steps), files, period, progress)
    return model


def _origin(spec: AgentSpec, env: EnvMaker, vector: Any) -> dict[str, Any]:
    return {
        "env": env.name,
        "env_options": env.options,
        "table": table_digest(single := _one_of(env, vector)),
        "making": None if env.spec else making_digest(single),
        "code": _code_digests(spec, single),
        "settings": {name: write_value(value) for name, value in spec.settings.items()},
    }


def _one_of(env: EnvMaker, vector: Any) -> gym.Env:
    return env.make() if env.is_native else vector.unwrapped.envs[0]


def _code_digests(spec: AgentSpec, env: gym.Env, skipped: tuple[type, ...] = _RESTLESS) -> dict[str, str]:
    """Of the user's own code and models, which the file knows only by name."""
    parts = _flattened(spec.settings) | {"the agent": spec.agent, "the environment": type(env.unwrapped)}
    for layer in layers_of(env):
        name = type(layer).__name__
        parts |= {f"the wrapper {name}": type(layer)} if isinstance(layer, gym.Wrapper) else {}
        parts |= {
            f"{name}'s {key}": each for key, each in _flattened(vars(layer)).items() if isfunction(each)
        }
    reached = {name: Dependencies(part, skipped) for name, part in parts.items() if _is_users_own(part)}
    return {name: each.digest + each.rest for name, each in reached.items()}


def _flattened(parts: dict[str, Any]) -> dict[str, Any]:
    """With the entries of those that are dictionaries, such as `policy_kwargs`."""
    inner = (part.items() for part in parts.values() if isinstance(part, dict))
    return {key: each for items in inner for key, each in items if isinstance(key, str)} | parts


def _is_users_own(part: Any) -> bool:
    if isinstance(part, type) or isfunction(part):
        return is_users(part)
    return hasattr(part, "predict") or (callable(part) and not is_ours(type(part)))


def _learn(
    model: Any, env: EnvMaker, budget: Budget, files: RunFiles | None, period: int, progress: bool
) -> None:
    getattr(model, ORIGIN).update(steps=budget.steps, episodes=budget.episodes)

    def save(is_checkpoint: bool) -> None:
        if files:
            files.save(model)
        if files and is_checkpoint:
            files.keep_checkpoint(model.num_timesteps)

    with contextlib.closing(Progress(model, budget, progress)) as shown:
        try:
            budget.spend(model, PeriodicSaving(save, SECONDS_BETWEEN_SAVES, period, shown.update))
        except KeyboardInterrupt as interrupt:
            if files and model.num_timesteps:
                files.save(model)
                advice = "" if _moves_on(env) else ", and can be resumed"
                interrupt.add_note(f"{files.model} holds {model.num_timesteps:,} steps{advice}.")
            raise
    save(is_checkpoint=False)


def _reopen(files: RunFiles, spec: AgentSpec, env: EnvMaker, asked: dict[str, Any], seed: int | None) -> Any:
    """The saved run, provided that all that is asked for now agrees with it."""
    code = {name: value for name, value in asked.items() if callable(value)} | (
        asked.get("policy_kwargs") or {}
    )
    saved = spec.agent.load(files.model, custom_objects=code)
    origin = getattr(saved, ORIGIN, None)
    if origin is None:
        raise ValueError(f"{files.model} was not written by `train`, so it has no run to resume")
    env = env.native_if(lambda: "native" in origin["env_options"])
    given = spec.settings if "preset" in asked else asked.keys() & spec.settings.keys()
    pairs = {
        name: (origin["settings"].get(name, write_value(getattr(saved, name, None))), spec.settings[name])
        for name in given
    }
    pairs |= {"environment": (write_value(origin["env"]), env.name)}
    # Release 0.2.0 guessed a CSV file's ends. Naming the same ones gives the same table, which is checked below.
    ends = {name: env.options[name] for name in env.options.keys() & {"terminal"} if origin["table"]}
    pairs |= {
        "environment options": (write_value(_sorted(ends | origin["env_options"])), _sorted(env.options))
    }
    pairs |= {} if seed is None else {"seed": (write_value(saved.seed), seed)}
    for name, (then, now) in pairs.items():
        # The shipped settings that were laid under it then need not be today's.
        is_same = then in (write_value(now), write_value(asked.get(name, now)))
        if not (is_same or (isinstance(now, int | float) and read_value(then) == now)):
            raise ValueError(f"{files.model} was trained with {name} {then}, not {write_value(now)}")
    if _moves_on(env):
        raise ValueError(f"{files.model} cannot be resumed: {env.changes}, and a file does not hold how far")
    vector = env.make_vector(saved.n_envs)
    if difference := differs_from(origin, single := _one_of(env, vector)):
        raise ValueError(f"{env.name} has been edited: {files.model} was trained {difference}")
    # Files of earlier releases hold only the first half of a digest, and skipped nothing.
    today = _code_digests(spec, single), _code_digests(spec, single, skipped=())
    for name, digest in origin.get("code", {}).items():
        if not any(digests.get(name, digest).startswith(digest) for digests in today):
            raise ValueError(
                f"The code of {name} has been edited since {files.model} was trained with it. "
                "To go on all the same, load the model in Python and call `learn`."
            )

    model = spec.agent.load(files.model, vector, custom_objects=code, force_reset=False)
    getattr(model, ORIGIN)["env_options"] = env.options
    if hasattr(model, "load_replay_buffer"):
        files.settle_buffer(model)
        model.load_replay_buffer(files.buffer)
    return model


def _moves_on(env: EnvMaker) -> bool:
    """Whether the problem changes within a run. Means that are only drawn for each come back with its seed."""
    if not env.changes:
        return False
    (single := env.make()).reset(seed=0)
    return table_digest(single) is None


def _sorted(options: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(options.items()))
