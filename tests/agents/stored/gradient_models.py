"""The policy-gradient models in `0.2.0/`, which that release wrote by running this file there."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import rl_agents


class Panel(gym.Env):
    """Pays for each switch that shows the observation. Its mask forbids the first combination."""

    observation_space = spaces.Discrete(2)

    def __init__(self, action_space):
        self.action_space = action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = int(self.np_random.integers(2))
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.shown, float((action == self.shown).sum()), True, False, {}


class MaskedPanel(Panel):
    def action_masks(self):
        return np.arange(6) > 0


NETWORK = {"policy_kwargs": {"net_arch": []}}
MODELS = {
    "network": ("ActorCritic", "MlpPolicy", lambda: Panel(spaces.MultiDiscrete([2, 2])), NETWORK),
    "bits": ("REINFORCE", "TabularPolicy", lambda: Panel(spaces.MultiBinary(3)), {}),
    "masked": ("ActorCritic", "TabularPolicy", lambda: MaskedPanel(spaces.MultiDiscrete([2, 3])), {}),
    "q-critic": ("ActorCritic", "TabularPolicy", lambda: gym.make("RLCourse/Football-v0"), {"critic": "q"}),
}


def behaviour(agent):
    return {
        "greedy": agent.predict([0, 1], deterministic=True)[0].tolist(),
        "drawn": agent.predict([0, 1] * 4)[0].tolist(),
        "probabilities": agent.action_probabilities([0, 1]).tolist(),
        "values": agent.state_values([0, 1]).tolist(),
    }


if __name__ == "__main__":
    held = {}
    for name, (agent, policy, env, settings) in MODELS.items():
        model = getattr(rl_agents, agent)(policy, env(), seed=0, **settings).learn(203)
        model.save(name)
        held[name] = behaviour(model)
    Path("held.json").write_text(json.dumps(held) + "\n")
