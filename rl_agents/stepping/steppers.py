"""Stepping real environments on a loop's behalf."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, unwrap_vec_normalize

from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.masks import LegalActions
from rl_agents.stepping.spaces import Numbering, stack
from rl_agents.stepping.step_checks import check_reward, check_step
from rl_agents.stepping.world import World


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
        self._decode = None if interface.actions.is_identity else interface.actions.decode
        self._decode_batch: Any = interface.actions.decode_batch if self._decode else np.ndarray.copy
        self._write_after = interface.writer(world.after)

    def observations(self) -> Any:
        """The latest observations, as the VecEnv would return them."""
        return self._observations

    def describe_step(self, names: dict[str, Any], observations: Any) -> None:
        """Put into `names` what SB3's callbacks expect to find about the last step."""
        world = self.world
        names["actions"], names["new_obs"] = self._decode_batch(world.action), observations
        names["rewards"], names["dones"] = world.reward.copy(), world.done.copy()
        names["infos"] = [*self.infos]

    def start_at(self, observations: Any) -> None:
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
        observations, rewards, dones, self.infos = self.env.step(self._decode_batch(world.action))
        for reward in rewards.tolist():
            check_reward(reward)
        world.reward[:], world.done[:], world.terminated[:] = rewards, dones, False
        if self.normalizer is not None:
            # Episode returns are reported in the environment's own units.
            world.episode_return[:] += self.normalizer.get_original_reward() - rewards
        self.start_at(observations)
        for after, now in zip(world.after, world.now, strict=True):
            after[:] = now
        for env in dones.nonzero()[0].tolist():
            info = self.infos[env]
            world.terminated[env] = not info.get("TimeLimit.truncated", False)
            self._write_after(env, info["terminal_observation"])
            if self.masked:
                self.legal.write_final(world.after, env, info.get("action_mask"))
            self.final_infos.append(info)


class DirectStepper(VecStepper):
    """Steps the environments inside a bare DummyVecEnv, without its copying and its rounding of rewards."""

    env: DummyVecEnv

    def __init__(self, env: DummyVecEnv, world: World, interface: Interface, legal: LegalActions) -> None:
        super().__init__(env, world, interface, legal)
        self.infos = [{} for _ in env.envs]
        self._latest: list[Any] = [None] * env.num_envs
        self._write_now = interface.writer(world.now)
        numbering = interface.observations
        self._shows_numbers = numbering is not None and numbering.is_identity

    def observations(self) -> Any:
        if self._shows_numbers:
            return self.world.now.number.copy()
        if self._observations is None:
            self._observations = stack(self.env.observation_space, self._latest)
        return self._observations

    def steps(self) -> Iterator[None]:
        """This can cost as much as a quick environment's own step. Hence the local names, and the memoryviews,
        which read and write single numbers in a third of NumPy's time."""
        world, envs, decode, masked = self.world, self.env.envs, self._decode, self.masked
        actions: Any = world.action if world.action.ndim > 1 else world.action.data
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
                if type(reward) is not float or reward - reward or type(info) is not dict:  # inf - inf is NaN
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
