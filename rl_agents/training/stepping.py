"""Stepping real environments on a loop's behalf."""

import math
from collections import deque
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, unwrap_vec_normalize

from rl_agents.training.encoding import Interface
from rl_agents.training.masks import LegalActions
from rl_agents.training.spaces import stack
from rl_agents.training.world import World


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

    @property
    def observations(self) -> Any:
        """The latest observations, as the VecEnv would return them."""
        return self._observations

    def start_at(self, observations: Any) -> None:
        self._observations = observations
        self.interface.write_batch(self.world.now, observations)
        if self.masked:
            for env, mask in enumerate(self.env.env_method("action_masks")):
                self.legal.write(self.world.now, env, mask)

    def step(self) -> None:
        world = self.world
        observations, rewards, dones, self.infos = self.env.step(
            self.interface.actions.decode_batch(world.action)
        )
        for reward in rewards.tolist():
            _check_reward(reward)
        world.reward[:], world.done[:], world.terminated[:] = rewards, dones, False
        if self.normalizer is not None:
            # Episode returns are reported in the environment's own units.
            world.episode_return[:] += self.normalizer.get_original_reward() - rewards
        self.start_at(observations)
        for after, now in zip(world.after, world.now, strict=True):
            after[:] = now
        for env in np.flatnonzero(dones).tolist():
            info = self.infos[env]
            world.terminated[env] = not info.get("TimeLimit.truncated", False)
            self.interface.write(world.after, env, info["terminal_observation"])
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

    @property
    def observations(self) -> Any:
        if self._observations is None:
            self._observations = stack(self.env.observation_space, self._latest)
        return self._observations

    def step(self) -> None:
        world, write, decode = self.world, self.interface.write, self.interface.actions.decode
        self._observations = None
        for index, env in enumerate(self.env.envs):
            observation, reward, terminated, truncated, info = env.step(decode(world.action[index]))
            world.reward[index] = _check_reward(reward)
            world.terminated[index] = terminated
            world.done[index] = done = terminated or truncated
            write(world.after, index, observation)
            info["TimeLimit.truncated"] = truncated and not terminated
            view = world.after
            if done:
                # The environment may hand out this same dictionary again.
                info = {**info, "terminal_observation": observation}
                self.final_infos.append(info)
                if self.masked:
                    self.legal.write_final(view, index, env.get_wrapper_attr("action_masks")())
                observation, self.env.reset_infos[index] = env.reset()
                view = world.now
                write(view, index, observation)
            if self.masked:
                self.legal.write(view, index, env.get_wrapper_attr("action_masks")())
            self._latest[index], self.infos[index] = observation, info


def _check_reward(reward: Any) -> Any:
    if not math.isfinite(reward):
        raise ValueError(f"The environment returned the reward {reward}")
    return reward
