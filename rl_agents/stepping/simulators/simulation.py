"""Moving states and parameters into the stages, and leaving the environments as `env.step` would have."""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box, MultiDiscrete, Tuple
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from rl_agents.compiling import Hook
from rl_agents.compiling.stages import Link
from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.monitor import running_return
from rl_agents.stepping.positions import members_of
from rl_agents.stepping.simulators.functions import Function, UsersFunctions
from rl_agents.stepping.simulators.known import BUILT_IN, BuiltIn, CannotSimulateError, Users
from rl_agents.stepping.simulators.normalizer import Normalizer
from rl_agents.stepping.simulators.staged import StagedSimulation
from rl_agents.stepping.simulators.stages import (
    Advance,
    Call,
    Encode,
    InPython,
    Restart,
    States,
    Step,
    actions_twin,
)
from rl_agents.stepping.spaces import Numbering, integer_bounds
from rl_agents.stepping.world import NEVER, Episodes, World
from rl_envs import FunctionEnv, NoTableError
from rl_envs.layers import Layers

# A real environment takes so many steps sooner than we compile its stages. The results are the same.
SHORT_JOB = 20_000


def has_equations(env: VecEnv) -> bool:
    members = members_of(env)
    return bool(members) and isinstance(members[0].unwrapped, (*BUILT_IN, FunctionEnv))


class EquationSimulation(StagedSimulation):
    """Raises `NoTableError` unless the environments all follow the same equations, and nothing else."""

    def __init__(self, env: VecEnv, interface: Interface, world: World, users: UsersFunctions | None) -> None:
        inner = env.venv if type(env) is VecNormalize else env
        super().__init__(env, inner, interface, world, (*BUILT_IN, FunctionEnv))
        self._known = _equations_of(self._bases, users)
        if (twin := interface.encoder.twin()) is None:
            raise NoTableError("The features come from a function of your own.")

        self._space = _as_one_array(interface.observation_space)
        n_envs, size = env.num_envs, math.prod(self._space.shape)
        after, now = np.zeros((2, n_envs, size))
        self._step = step = Step(after, now, world.reward, world.terminated, world.done)
        self.normalizer = Normalizer(env, step, world) if isinstance(env, VecNormalize) else None
        self._encoding = [
            Encode(twin, step, world.after.x.reshape(n_envs, -1), world.now.x.reshape(n_envs, -1))
        ]
        if interface.observations is not None:
            numbers = (view.number.reshape(n_envs, 1) for view in (world.after, world.now))
            self._encoding.append(Encode(interface.observations.twin(), step, *numbers))
        self._layout: Any = None

    def _read_environments(self) -> None:
        known, bases = self._known, self._bases
        self._require_steps(SHORT_JOB)
        if isinstance(known, BuiltIn):
            for base in bases:
                known.check(base)
        self._take_generators(known.set_by_reset)
        functions = known.functions()
        names = dict.fromkeys(name for function in functions.values() for name in function.parameter_names)
        values = {name: _column(name, [known.parameter(base, name) for base in bases]) for name in names}
        values["state"] = _column("state", [known.read_state(base) for base in bases])
        layout = [*functions.values(), *((each.dtype, each.shape) for each in values.values())]
        if layout != self._layout:
            self._layout, self._values, self._links = layout, values, []
            self._link(functions)
        if not self._links:
            raise CannotSimulateError("Numba cannot compile the functions, or what they return.")
        for name, column in values.items():
            self._values[name][...] = column
        for env, layers in enumerate(self._layers):
            self._states.elapsed[env], self._states.time_limit[env] = _elapsed_and_limit(layers)
        if self.normalizer:
            self.normalizer.take_over(
                [running_return(each[-1]) if each else 0.0 for each in self.monitors.of_env]
            )

    def _link(self, functions: dict[str, Function]) -> None:
        calls = {
            role: Call(
                each, tuple(_read_only(self._values[n]) for n in each.parameter_names), self._generators.rows
            )
            for role, each in functions.items()
        }
        rows, step, size = self._values["state"], self._step, self._step.now.shape[1]
        space = self._space
        bounds: Any = (space.low, space.high) if isinstance(space, Box) else integer_bounds(space)
        if space.dtype.kind == "f":
            bounds = np.outer([-1, 1], np.full(size, np.inf))
        self._states = states = States(
            rows=rows,
            elapsed=np.zeros(len(rows), np.int64),
            time_limit=np.zeros(len(rows), np.int64),
            observation_of=calls["observe"],
            scratch=rows[:1].copy(),
            observation=np.zeros(size, space.dtype),
            bounds=np.array(bounds, float),
        )
        stages = [
            Advance(calls["step"], actions_twin(self._interface.actions, self._world.action), states, step),
            Restart(calls["reset"], states, step)
            if "reset" in calls
            else InPython(Hook(self._reset), step.done),
            *([self.normalizer.stage] if self.normalizer else []),
            *self._encoding,
        ]
        try:
            self._hold([*map(Link, stages)])
        except Exception:  # whatever Numba makes of users' code; a real step then reports it
            if isinstance(self._known, BuiltIn):
                raise
            self._hold([])

    def _reset(self) -> None:
        for env in self._step.done.nonzero()[0].tolist():
            self._step.now[env], _ = self._bases[env].reset()
            self._states.rows[env], self._states.elapsed[env] = self._known.read_state(self._bases[env]), 0

    def hand_back(self, world: World, episodes: Episodes, first_step: int, last_step: int) -> None:
        actions, states = self._interface.actions.decode_batch(world.action), self._states
        for env, (layers, elapsed) in enumerate(zip(self._layers, states.elapsed.tolist(), strict=True)):
            self._known.write_state(layers.base, states.rows[env], actions[env] if elapsed else None)
            for limiter in layers.limiters:
                limiter._elapsed_steps = elapsed
            if isinstance(layers.base, FunctionEnv):
                layers.base.elapsed_steps = elapsed
        returns = world.episode_return
        if self.normalizer:
            self.normalizer.hand_back()
            stage = self.normalizer.stage
            episodes = episodes._replace(returns=stage.exact_log[: len(episodes.envs)])
            returns = stage.exact_return
        self.monitors.add_stretch(episodes, first_step, last_step, self._started)
        self.monitors.set_running_episodes(returns, world.episode_length)

    def observations(self, world: World) -> Any:
        space = self._space
        dtype = np.float32 if isinstance(self._env, VecNormalize) and self._env.norm_obs else space.dtype
        batch = self._step.now.astype(dtype).reshape(-1, *space.shape)
        return tuple(batch.T.copy()) if isinstance(self._interface.observation_space, Tuple) else batch


def _as_one_array(space: Any) -> Any:
    """The stages hold Blackjack's tuple as a row."""
    if not isinstance(space, Tuple):
        return space
    numbering = Numbering(space)
    return MultiDiscrete(numbering.sizes, start=numbering.lows)


def _equations_of(bases: list[Any], users: UsersFunctions | None) -> BuiltIn | Users:
    if users and all(isinstance(base, FunctionEnv) for base in bases):
        return Users(users)
    cls, *others = {type(base) for base in bases}
    if others:
        raise NoTableError("The environments are of different classes.")
    if cls not in BUILT_IN:
        raise NoTableError(f"{cls.__name__} is a subclass, which may not follow Gymnasium's equations.")
    return BUILT_IN[cls]


def _column(name: str, values: list[Any]) -> np.ndarray:
    arrays = [*map(np.asarray, values)]
    if len({(array.dtype, array.shape) for array in arrays}) > 1:
        raise CannotSimulateError(f"The environments' {name} differs in its type or shape.")
    return np.array(arrays)


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _elapsed_and_limit(layers: Layers) -> tuple[int, int]:
    counters = [(limiter._elapsed_steps, limiter._max_episode_steps) for limiter in layers.limiters]
    if isinstance(layers.base, FunctionEnv):
        counters.append((layers.base.elapsed_steps, layers.base.time_limit or NEVER))
    counts, limits = zip(*counters or [(0, NEVER)], strict=True)
    if len({*counts}) > 1:
        raise CannotSimulateError("The environment's time limits have counted different numbers of steps.")
    return counts[0], math.ceil(min(*limits, NEVER))
