"""Nothing bad enters the replay buffer, where it would spoil every later `learn`."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork

from rl_agents import DQN

GOOD_STEPS = 6
POINT, IMAGE = spaces.Box(-1, 1, (2,)), spaces.Box(0, 255, (1, 36, 36), np.uint8)
PIXELS = np.zeros(IMAGE.shape, np.uint8)
POLICIES = {"MlpPolicy": POINT, "CnnPolicy": IMAGE, "MultiInputPolicy": spaces.Dict(image=IMAGE, point=POINT)}
EAGER = {"learning_starts": 0, "train_freq": 1, "buffer_size": 50, "seed": 0}


class BreaksOnce(gym.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, space, **spoilt):
        self.observation_space, self.spoilt, self.count = space, spoilt, 0
        space.seed(0)

    def reset(self, **_):
        return self.observation_space.sample(), {}

    def step(self, action):
        self.count += 1
        spoilt = self.spoilt if self.count == GOOD_STEPS + 1 else {}
        if "error" in spoilt:
            raise spoilt["error"]
        observation = spoilt.get("observation", self.observation_space.sample())
        return observation, spoilt.get("reward", 1.0), False, False, {}


def check(model, message):
    with pytest.raises(ValueError, match=message):
        model.learn(20)
    assert model.replay_buffer.size() == model._n_updates == GOOD_STEPS
    assert model.learn(20, reset_num_timesteps=False).replay_buffer.size() == GOOD_STEPS + 20
    assert np.isfinite(model.policy.parameters_to_vector()).all()


@pytest.mark.parametrize(
    ("policy", "spoilt", "message"),
    [
        ("MlpPolicy", {"reward": 1e300}, "reward"),
        ("MlpPolicy", {"observation": np.array([1e300, 0])}, "observation"),
        ("CnnPolicy", {"reward": np.nan}, "reward"),
        ("CnnPolicy", {"observation": PIXELS.repeat(2, axis=0)}, "shape"),
        ("CnnPolicy", {"observation": PIXELS + np.nan}, "pixels"),
        ("CnnPolicy", {"error": ValueError("the camera fell off")}, "camera"),
        ("MultiInputPolicy", {"observation": {"image": PIXELS, "point": np.float32([0, np.nan])}}, "NaN"),
        ("MultiInputPolicy", {"observation": {"image": PIXELS}}, "point"),
    ],
)
def test_a_bad_step_is_refused_and_learning_can_go_on(policy, spoilt, message):
    check(DQN(policy, BreaksOnce(POLICIES[policy], **spoilt), **EAGER), message)


def test_an_error_under_vec_normalize():
    env = VecNormalize(DummyVecEnv([lambda: BreaksOnce(POINT, error=ValueError("the robot fell over"))]))
    check(DQN("MlpPolicy", env, **EAGER), "robot")


def test_adding_by_hand_is_checked_too():
    buffer, point = DQN("MlpPolicy", BreaksOnce(POINT)).replay_buffer, np.zeros((1, 2))
    for after, reward, message in (point, np.nan, "reward"), (point + np.inf, 0, "observation"):
        with pytest.raises(ValueError, match=message):
            buffer.add(point, after, [0], [reward], [False], [{}])
    assert buffer.size() == 0


def test_a_buffer_that_gives_an_unknown_action():
    class Shifted(ReplayBuffer):
        def sample(self, *args, **kwargs):
            samples = super().sample(*args, **kwargs)
            return samples._replace(actions=samples.actions + 2)

    with pytest.raises(ValueError, match="action outside"):
        DQN("MlpPolicy", BreaksOnce(POINT), replay_buffer_class=Shifted, **EAGER).learn(2)


def test_a_network_with_too_few_outputs():
    class Narrow(QNetwork):
        def forward(self, obs):
            return super().forward(obs)[:, :1]

    class Policy(DQNPolicy):
        def make_q_net(self):
            return Narrow(**self._update_features_extractor(self.net_args))

    with pytest.raises(ValueError, match="one value for each action"):
        DQN(Policy, BreaksOnce(POINT), **EAGER).learn(2)


def test_predict_notices_a_hook_that_was_added_later():
    model, point = DQN("MlpPolicy", BreaksOnce(POINT)), np.zeros(2)
    before = model.action_values(point)
    model.q_net.q_net.register_forward_hook(lambda _module, _inputs, q: q + 1)
    assert model.action_values(point) == pytest.approx(before + 1, abs=1e-6)
