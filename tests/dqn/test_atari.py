import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from stable_baselines3.common.evaluation import evaluate_policy

from rl_agents import DQN
from rl_agents.atari import NativeAtari, rom_of, wrapped_atari
from rl_agents.replay import preset
from rl_agents.replay.frames import N_TOUCHED
from rl_agents.trained.scoring import EVALUATION_SEED


def play(env, n_steps):
    generator, now = np.random.default_rng(0), env.reset()
    for _ in range(n_steps):
        after, rewards, dones, infos = env.step(generator.integers(env.action_space.n, size=env.num_envs))
        yield now[0], after[0], rewards[0], dones[0], infos[0]
        now = after


def test_a_lost_life_ends_the_episode_but_not_the_game():
    steps = play(NativeAtari("SpaceInvaders", 2, seed=0), 3000)
    unclipped = play(
        NativeAtari("SpaceInvaders", 2, seed=0, clip_reward=False, terminal_on_life_loss=False), 3000
    )
    score = lives_lost = 0
    for (now, after, reward, done, info), (_, _, true_reward, game_over, _) in zip(
        steps, unclipped, strict=True
    ):
        score += true_reward
        lives_lost += done
        assert reward == np.sign(true_reward)
        assert np.array_equal((info["terminal_observation"] if done else after)[:3], now[1:])
        assert not (done and after[:3].any())
        assert ("episode" in info) == game_over
        if game_over:
            break
    assert lives_lost == 3
    assert info["episode"]["r"] == score > 0


def test_the_frame_limit_truncates():
    *_, (_, _, _, done, info) = play(
        NativeAtari("Pong", seed=0, max_num_frames_per_episode=40, noop_max=0), 10
    )
    assert done
    assert info["TimeLimit.truncated"]


def test_a_seed_gives_the_same_games_on_any_threads_and_after_an_unfinished_step():
    def screens(env):
        env.seed(0)
        return np.array([after for _, after, *_ in play(env, 40)])

    interrupted = NativeAtari("Breakout", 3, num_threads=2)
    interrupted.reset()
    interrupted.step_async(np.ones(3))
    assert np.array_equal(screens(interrupted), screens(NativeAtari("Breakout", 3, num_threads=1)))


@pytest.mark.parametrize("make", [NativeAtari, wrapped_atari])
def test_a_game_ends_without_lives_and_its_length_is_in_frames(make):
    env, frames = make("Breakout", seed=0), []
    for steps, (*_, info) in enumerate(play(env, 3000), start=1):
        if "episode" in info:
            assert info["lives"] == 0
            frames.append(info["episode"]["l"])
            # Four frames a step, and some more at each start.
            assert 4 * steps - 3 * len(frames) <= sum(frames) <= 4 * steps + 200 * len(frames)
            if len(frames) == 2:
                return
    pytest.fail("No two games ended")


@pytest.mark.parametrize("make", [NativeAtari, wrapped_atari])
def test_an_id_keeps_its_sticky_actions(make):
    def screens(game):
        return np.array([after for _, after, *_ in play(make(game, seed=0), 60)])

    assert np.array_equal(screens("Pong"), screens("PongNoFrameskip-v4"))
    assert np.array_equal(screens("ALE/Pong-v5"), screens("PongNoFrameskip-v0"))
    assert not np.array_equal(screens("Pong"), screens("ALE/Pong-v5"))
    with pytest.raises(ValueError, match="random number of frames"):
        make("Pong-v4")


@pytest.mark.parametrize("presses", [True, False])
def test_fire_is_pressed_after_a_lost_life(presses):
    """Breakout serves no ball until then, so a player who stands still would wait for ever."""
    env = NativeAtari("Breakout", seed=0, use_fire_reset=presses)
    env.reset()
    env.step([1])
    lives_lost = sum(env.step([0])[2][0] for _ in range(100))
    assert lives_lost > 1 if presses else lives_lost == 1


def test_evaluation_seeds_do_not_wrap_round_to_training_seeds():
    def starts(seed):
        env = NativeAtari("Seaquest", 3, seed)
        return env.reset().tobytes()

    assert starts(0) == starts(0) != starts(EVALUATION_SEED)


@pytest.mark.parametrize("seed", [3, None])
def test_the_coloured_screens_show_the_games_that_are_played(seed):
    env, brightness = NativeAtari("ALE/Breakout-v5", 2, seed, render_mode="rgb_array"), []
    for _, after, *_ in play(env, 300):
        screen = Image.fromarray(env.get_images()[0]).convert("L").resize((84, 84), Image.Resampling.BOX)
        brightness.append([np.asarray(screen)[74:78, 6:78].mean(axis=0), after[-1, 74:78, 6:78].mean(axis=0)])
    paddles = np.array(brightness) @ np.arange(72) / np.sum(brightness, axis=2)
    assert paddles[:, 1].std() > 5
    assert np.median(abs(paddles[:, 0] - paddles[:, 1])) < 1
    with pytest.raises(ValueError, match="render_mode"):
        NativeAtari("Pong").get_images()


def test_games_that_outlive_python_are_not_reported_as_leaks():
    program = """
import ctypes
from rl_agents.atari import NativeAtari, wrapped_atari
ctypes.pythonapi.Py_IncRef(ctypes.py_object([NativeAtari("Pong"), wrapped_atari("Pong")]))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "leaked" not in result.stderr


def test_games_are_found_by_any_name():
    assert {*map(rom_of, ["MsPacman", "ms_pacman", "ALE/MsPacman-v5", "MsPacmanNoFrameskip-v4"])} == {
        "ms_pacman"
    }
    with pytest.raises(ValueError, match="not an Atari game"):
        rom_of("Pongg")


@pytest.mark.parametrize("make", [NativeAtari, wrapped_atari])
def test_dqn_trains_on_both_pipelines_and_stores_each_frame_once(make):
    env = make("Breakout", 2, seed=0)
    model = DQN("CnnPolicy", env, seed=0, **preset("quick-atari", learning_starts=760, batch_size=8)).learn(
        800
    )
    assert model._n_updates == 5
    assert model.replay_buffer.memory.frames.counts[N_TOUCHED] < 800 * 1.1
    assert model.ep_info_buffer[0]["l"] > 100
    assert evaluate_policy(model, env, 1, deterministic=False)[0] >= 0
