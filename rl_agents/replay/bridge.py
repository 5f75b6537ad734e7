"""Replay through SB3's Python methods: for `VecNormalize`, and for buffer classes that are not ours."""

from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.vec_env import VecNormalize

from rl_agents.compiling import Hook, jitable_methods
from rl_agents.networks import Rows
from rl_agents.replay.buffer import ReplayBuffer, decode, normalizes_observations, to_numpy
from rl_agents.replay.memory import Batch, Reading, Step
from rl_agents.training.runner import Runner
from rl_agents.training.world import SIMULATING


@jitable_methods
class HookedMemory(NamedTuple):
    """`Memory`'s methods, carried out by a `Bridge`, which knows the loop's arrays."""

    store: Hook
    draw: Hook
    reweigh: Hook
    beta: np.ndarray

    def add(self, step: Step) -> None:
        self.store.call()

    def sample(self, batch: Batch, reading: Reading, beta: float, stream: tuple[int, int]) -> None:
        self.beta[0] = beta
        self.draw.call()

    def prioritize(self, slots: np.ndarray, errors: np.ndarray) -> None:
        self.reweigh.call()


class Bridge:
    """Stores raw observations and rewards as SB3 does, so that batches are normalised when drawn."""

    def __init__(
        self, buffer: Any, rows: Rows, normalizer: VecNormalize | None, runner: Runner | None
    ) -> None:
        self._buffer, self._rows, self._normalizer, self._runner = buffer, rows, normalizer, runner
        self._first_action = buffer.action_space.start
        self._raw: Any = normalizer if normalizes_observations(normalizer, rows.space) else None
        self._raw_now = rows.encode(self._raw.get_original_obs()) if self._raw and runner else np.empty(0)

    def memory(self, batch: Batch, errors: np.ndarray, gamma: float) -> HookedMemory:
        buffer, beta = self._buffer, np.zeros(1)
        if isinstance(buffer, ReplayBuffer):
            draw = Hook(lambda: buffer.fill(batch, self._normalizer, beta[0]))
            reweigh = Hook(lambda: buffer.memory.prioritize(batch.slots, errors))
        else:
            draw, reweigh = Hook(lambda: self._draw(batch, gamma)), Hook(lambda: None)
        return HookedMemory(Hook(self._store), draw, reweigh, beta)

    def _store(self) -> None:
        assert self._runner is not None
        world, rows = self._runner.world, self._rows
        before, after = world.before.x, world.after.x
        if self._raw:
            before, self._raw_now = self._raw_now, rows.encode(self._raw.get_original_obs())
            after = self._raw_now.copy()
            if world.done.any():
                after[world.done] = rows.encode(
                    self._raw.unnormalize_obs(decode(rows, world.after.x[world.done]))
                )
        reward = self._normalizer.get_original_reward() if self._normalizer else world.reward
        given = [{}] * len(reward) if world.clock[SIMULATING] else self._runner.stepper.infos
        infos = [
            {**info, "TimeLimit.truncated": bool(world.done[env] and not world.terminated[env])}
            | ({"action_mask": world.after.legal[env]} if world.after.legal.shape[1] else {})
            for env, info in enumerate(given)
        ]
        actions = world.action + self._first_action
        self._buffer.add(decode(rows, before), decode(rows, after), actions, reward, world.done.copy(), infos)

    def _draw(self, batch: Batch, gamma: float) -> None:
        samples = self._buffer.sample(len(batch.action), env=self._normalizer)
        batch.before[:] = self._rows.encode(to_numpy(samples.observations)).view(np.uint8)
        batch.after[:] = self._rows.encode(to_numpy(samples.next_observations)).view(np.uint8)
        batch.action[:] = to_numpy(samples.actions).ravel() - self._first_action
        batch.reward[:] = to_numpy(samples.rewards).ravel()
        discounts = gamma if samples.discounts is None else samples.discounts
        batch.discount[:] = to_numpy((1 - samples.dones) * discounts).ravel()
