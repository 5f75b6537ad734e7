"""Replay through Python: for `VecNormalize`, and for buffer classes that are not ours."""

from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.vec_env import VecNormalize

from rl_agents.compiling import Hook, jitable_methods
from rl_agents.networks import Rows
from rl_agents.networks.rows import each_part
from rl_agents.replay.buffer import ReplayBuffer, normalizes_observations
from rl_agents.replay.memory import Batch, Reading, Step
from rl_agents.stepping.environments import Environments
from rl_agents.stepping.world import SIMULATING, World


def step_of(world: World) -> Step:
    """Views of the world's latest transition."""
    before, after = world.before.x.view(np.uint8), world.after.x.view(np.uint8)
    return Step(before, world.action, world.reward, after, world.terminated, world.done, world.after.legal)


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
        self, buffer: Any, rows: Rows, normalizer: VecNormalize | None, runner: Environments | None
    ) -> None:
        self._buffer, self._rows, self._normalizer = buffer, rows, normalizer
        self._first_action = buffer.action_space.start
        self._raw: Any = normalizer if normalizes_observations(normalizer, rows.space) else None
        if runner is not None:  # else there is nothing to store
            self._runner, self._step = runner, step_of(runner.world)
            self._raw_now: Any = self._raw and rows.encode(self._raw.get_original_obs())

    def memory(self, batch: Batch, errors: np.ndarray, gamma: float) -> HookedMemory:
        buffer, beta = self._buffer, np.zeros(1)
        if not isinstance(buffer, ReplayBuffer):
            return HookedMemory(
                Hook(self._add), Hook(lambda: self._draw(batch, gamma)), Hook(lambda: None), beta
            )
        return HookedMemory(
            Hook(lambda: buffer.memory.add(self._raw_step())),
            Hook(lambda: buffer.fill(batch, self._normalizer, self._raw is not None, beta[0])),
            Hook(lambda: buffer.memory.prioritize(batch.slots, errors)),
            beta,
        )

    def _raw_step(self) -> Step:
        before, action, reward, after, terminated, done, legal = self._step
        if self._normalizer:
            reward = self._normalizer.get_original_reward().astype(float)
        if self._raw:
            rows = self._rows
            before, self._raw_now = self._raw_now, rows.encode(self._raw.get_original_obs())
            final, after = after.view(rows.dtype)[done], self._raw_now.copy()
            if len(final):
                after[done] = rows.encode(self._raw.unnormalize_obs(rows.decode(final)))
        return Step(before.view(np.uint8), action, reward, after.view(np.uint8), terminated, done, legal)

    def _add(self) -> None:
        step, runner, rows = self._raw_step(), self._runner, self._rows
        given = [{}] * len(step.done) if runner.world.clock[SIMULATING] else runner.stepper.infos
        infos = [
            {**info, "TimeLimit.truncated": cut} | ({"action_mask": legal} if len(legal) else {})
            for info, cut, legal in zip(
                given, (step.done & ~step.terminated).tolist(), step.legal_after, strict=True
            )
        ]
        before, after = (rows.decode(each.view(rows.dtype)) for each in (step.before, step.after))
        self._buffer.add(
            before, after, step.action + self._first_action, step.reward, step.done.copy(), infos
        )

    def _draw(self, batch: Batch, gamma: float) -> None:
        samples = self._buffer.sample(len(batch.action), env=self._normalizer)
        batch.before[:] = self._rows.encode(_to_numpy(samples.observations)).view(np.uint8)
        batch.after[:] = self._rows.encode(_to_numpy(samples.next_observations)).view(np.uint8)
        batch.action[:] = _to_numpy(samples.actions).ravel() - self._first_action
        if not 0 <= batch.action.min() <= batch.action.max() < self._buffer.action_space.n:
            raise ValueError(f"The replay buffer gave an action outside {self._buffer.action_space}")
        batch.reward[:] = _to_numpy(samples.rewards).ravel()
        discounts = gamma if samples.discounts is None else samples.discounts
        batch.discount[:] = _to_numpy((1 - samples.dones) * discounts).ravel()


def _to_numpy(tensors: Any) -> Any:
    return each_part(lambda tensor: tensor.numpy(force=True), tensors)
