"""Stepping real environments on a loop's behalf."""

from collections import deque
from collections.abc import Iterator
from math import isfinite
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, unwrap_vec_normalize

from rl_agents.sources import package_of
from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.masks import LegalActions
from rl_agents.stepping.spaces import Numbering, stack
from rl_agents.stepping.step_checks import check_reward, check_step
from rl_agents.stepping.world import World

_USUAL_REWARDS = float, int, np.float64


def is_bare(env: VecEnv) -> TypeGuard[DummyVecEnv]:
    """Whether stepping `env` does no more than step its members."""
    return type(env) is DummyVecEnv and all(
        package_of(method) == "stable_baselines3" for method in (env.step, env.step_async, env.step_wait)
    )


class StepResult(NamedTuple):
    """What SB3's callbacks find in their `locals`, and may edit in place."""

    actions: Any
    new_obs: Any
    rewards: np.ndarray
    dones: np.ndarray
    infos: list[dict[str, Any]]

    def contents(self) -> tuple[Any, ...]:
        """A copy, for comparing, of all that is learned from: one entry for each field."""
        actions, new_obs, rewards, dones, infos = self
        ends: list[Any] = []
        for info in infos:
            last = info.get("terminal_observation")
            ends += info.get("TimeLimit.truncated"), last is None or [as_bytes(last)]
        return as_bytes(actions), as_bytes(new_obs), rewards.tobytes(), dones.tobytes(), ends

    def edited_since(self, contents: tuple[Any, ...]) -> list[str]:
        if (now := self.contents()) == contents:
            return []
        return [name for name, a, b in zip(self._fields, contents, now, strict=True) if a != b]


def as_bytes(value: Any) -> Any:
    """A copy of observations or actions that `==` can compare."""
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, (dict, tuple, list)):
        return [*map(as_bytes, value.values() if isinstance(value, dict) else value)]
    return value


class VecStepper:
    """Steps any VecEnv with the world's actions, and writes down what happened."""

    def __init__(self, env: VecEnv, world: World, interface: Interface, legal: LegalActions) -> None:
        self.env = env
        self.world = world
        self.interface = interface
        self.legal = legal
        self.masked = world.now.legal.shape[1] > 0
        self.normalizer = unwrap_vec_normalize(env)
        self.final_infos: deque[dict[str, Any]] = deque()
        self.infos: Any = []
        self._observations: Any = None
        self._has_started = False
        self._decode = None if interface.actions.is_identity else interface.actions.decode
        self._decode_batch: Any = interface.actions.decode_batch if self._decode else np.ndarray.copy
        self._write_after = interface.writer(world.after)

    def observations(self) -> Any:
        """The latest observations, as the VecEnv would return them."""
        return self._observations

    def result(self) -> StepResult:
        world = self.world
        actions = self._decode_batch(world.action)
        return StepResult(actions, self.observations(), world.reward.copy(), world.done.copy(), [*self.infos])

    def take_edits(self, result: StepResult, actions_too: bool) -> None:
        """Have the world hold this step as a callback has edited it."""
        world = self.world
        if actions_too:
            if self.masked:
                raise ValueError("A callback has edited locals['actions'], which action masks do not allow")
            world.action[:] = self.interface.actions.encode_batch(result.actions)
        self._write(*result[1:])

    def go_to(self, observations: Any, are_new: bool) -> bool:
        """Have the next step start from these, and say whether they or the legal actions have changed."""
        had_started, self._has_started = self._has_started, True
        if had_started and not (are_new or self.masked):
            return False
        legal = self.world.now.legal.tobytes()
        self._start_at(observations)
        return are_new or (had_started and legal != self.world.now.legal.tobytes())

    def _start_at(self, observations: Any) -> None:
        self._observations = observations
        self.interface.write_batch(self.world.now, observations)
        if self.masked:
            for env, mask in enumerate(self.env.env_method("action_masks")):
                self.legal.write(self.world.now, env, mask)

    def steps(self) -> Iterator[None]:
        """Each item that is taken steps all the environments once."""
        while True:
            self._step()
            yield

    def _step(self) -> None:
        world = self.world
        observations, rewards, dones, infos = self.env.step(self._decode_batch(world.action))
        self._write(observations, rewards, dones, infos)
        if self.normalizer is not None:
            # Episode returns are reported in the environment's own units.
            world.episode_return[:] += self.normalizer.get_original_reward() - rewards
        self.final_infos.extend(infos[env] for env in dones.nonzero()[0].tolist())

    def _write(self, observations: Any, rewards: np.ndarray, dones: np.ndarray, infos: Any) -> None:
        world = self.world
        for reward in rewards.tolist():
            check_reward(reward)
        world.reward[:], world.done[:], world.terminated[:], self.infos[:] = rewards, dones, False, infos
        self._start_at(observations)
        for after, now in zip(world.after, world.now, strict=True):
            after[:] = now
        for env in dones.nonzero()[0].tolist():
            info = infos[env]
            world.terminated[env] = not info.get("TimeLimit.truncated", False)
            if "terminal_observation" in info:  # as in SB3, a VecEnv need not give it
                self._write_after(env, info["terminal_observation"])
            if self.masked:
                self.legal.write_final(world.after, env, info.get("action_mask"))


class DirectStepper(VecStepper):
    """Steps the environments inside a bare DummyVecEnv, without its copying and its rounding of rewards."""

    env: DummyVecEnv

    def __init__(self, env: DummyVecEnv, world: World, interface: Interface, legal: LegalActions) -> None:
        super().__init__(env, world, interface, legal)
        self.infos = [{} for _ in env.envs]
        self._latest: list[Any] = [None] * env.num_envs
        self._write_now = interface.writer(world.now)

    def observations(self) -> Any:
        if self._observations is None:
            self._observations = stack(self.env.observation_space, self._latest)
        return self._observations

    def result(self) -> StepResult:
        result, env = super().result(), self.env
        env.buf_rews[...], env.buf_dones[...], env.buf_infos[:] = result[2:]
        for key, buffer in env.buf_obs.items():
            buffer[...] = result.new_obs if key is None else result.new_obs[key]
        return result

    def steps(self) -> Iterator[None]:
        """This can cost as much as a quick environment's own step. Hence the local names, and the memoryviews,
        which read and write single numbers in a third of NumPy's time."""
        world, envs, decode, masked = self.world, self.env.envs, self._decode, self.masked
        actions = world.action  # whose items are NumPy's integers, as under SB3
        cells: Any = world.reward.data, world.terminated.data, world.done.data, world.after.number.data
        rewards, terminations, dones, numbers = cells
        write, latest, infos, indices = self._write_after, self._latest, self.infos, range(len(envs))
        encoder = self.interface.encoder
        n_rows = encoder.n if isinstance(encoder, Numbering) and encoder.is_identity else 0
        rows: Any = world.after.x.data
        while True:
            self._observations = None
            for index in indices:
                action = decode(actions[index]) if decode else actions[index]
                result = observation, reward, terminated, truncated, info = envs[index].step(action)
                if not (type(reward) in _USUAL_REWARDS and isfinite(reward) and type(info) is dict):
                    check_step(result)
                rewards[index] = reward
                if type(observation) is int and 0 <= observation < n_rows:
                    rows[index] = numbers[index] = observation
                else:
                    write(index, observation)
                terminations[index] = terminated
                dones[index] = done = terminated or truncated
                info["TimeLimit.truncated"] = truncated and not terminated
                if done:
                    # The environment may hand out this same dictionary again.
                    info = {**info, "terminal_observation": observation}
                    self.final_infos.append(info)
                    observation = self._restart(index)
                elif masked:
                    self.legal.write(world.after, index, self._mask(index))
                latest[index], infos[index] = observation, info
            yield

    def _restart(self, index: int) -> Any:
        if self.masked:
            self.legal.write_final(self.world.after, index, self._mask(index))
        observation, self.env.reset_infos[index] = self.env.envs[index].reset()
        self._write_now(index, observation)
        if self.masked:
            self.legal.write(self.world.now, index, self._mask(index))
        return observation

    def _mask(self, index: int) -> Any:
        return self.env.envs[index].get_wrapper_attr("action_masks")()
