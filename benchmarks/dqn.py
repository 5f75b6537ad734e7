"""DQN's steps per second beside SB3's and SBX's, for the same work. Run it in `.venv-bench` for `zoo`."""

import argparse
import copy
from functools import partial

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import SimpleMultiObsEnv
from stable_baselines3.common.vec_env import VecNormalize
from timing import print_table, seconds, take_turns

from rl_agents import DQN
from rl_agents.replay import preset

THREADS = sorted({1, torch.get_num_threads()})


def on_threads(count, side):
    torch.set_num_threads(count)
    return side()


def from_scratch(algorithm, steps, make_env, policy="MlpPolicy", callback=None, **settings):
    model = algorithm(policy, make_env(), seed=0, device="cpu", **copy.deepcopy(settings))
    return steps / seconds(lambda: model.learn(steps, callback))


def compare(title, ours, peers, rounds=3, our_threads=(1,)):
    """Rates on one thread / on all. The ratio takes each side's best."""
    sides = {("ours", count): partial(on_threads, count, ours) for count in our_threads}
    for name, peer in peers.items():
        sides |= {
            (name, count): partial(on_threads, count, peer) for count in (THREADS if name == "SB3" else [1])
        }
    rates = take_turns(sides, rounds)
    for name in peers:
        own, others = ([rate for (side, _), rate in rates.items() if side == each] for each in ("ours", name))
        shown = (" / ".join(f"{rate:,.0f}" for rate in each) for each in (own, others))
        yield title, next(shown), name, next(shown), f"{max(own) / max(others):.2f}"


def against_sb3(title, steps, make_env, **settings):
    ours, theirs = (partial(from_scratch, each, steps, make_env, **settings) for each in (DQN, sb3.DQN))
    return compare(title, ours, {"SB3": theirs})


def defaults():
    yield from against_sb3("CartPole, defaults", 5000, lambda: "CartPole-v1")


def zoo():
    import sbx

    settings = preset("zoo-cartpole")
    ours, theirs = (
        partial(from_scratch, each, 4096, lambda: "CartPole-v1", **settings) for each in (DQN, sb3.DQN)
    )
    # SBX compiles for each model, so its model is kept, and runs the same steps and updates again.
    model = sbx.DQN("MlpPolicy", "CartPole-v1", seed=0, **settings)
    peers = {"SB3": theirs, "SBX": lambda: 4096 / seconds(lambda: model.learn(4096))}
    yield from compare("CartPole, the Zoo's settings", ours, peers)


def prioritized():
    for title, env, steps, settings in [
        ("CartPole, defaults", "CartPole-v1", 100_000, {}),
        ("CartPole, the Zoo's settings", "CartPole-v1", 10_240, preset("zoo-cartpole")),
        ("GridWorld, defaults", "RLCourse/GridWorld-v0", 200_000, {}),
    ]:
        run = partial(from_scratch, DQN, steps, partial(str, env), **settings)
        yield from compare(
            f"{title}, prioritized", partial(run, prioritized_replay=True), {"uniform": run}, 5
        )


def playing_pong(algorithm, env, steps=100, device="cpu", **changes):
    """Steps in mid-run: the network picks 99% of the actions, and learns after every fourth step."""
    settings = (
        preset("zoo-atari", buffer_size=20_000, learning_starts=0, exploration_initial_eps=0.01) | changes
    )
    model = algorithm("CnnPolicy", env, seed=0, device=device, **settings)
    return lambda: steps / seconds(lambda: model.learn(steps, reset_num_timesteps=False))


def pong():
    from rl_agents.atari import wrapped_atari

    ours, theirs = (playing_pong(each, wrapped_atari("Pong")) for each in (DQN, sb3.DQN))
    yield from compare("Pong, SB3's wrappers", ours, {"SB3": theirs}, 5, THREADS)


def pong_native():
    from rl_agents.atari import NativeAtari

    ours, theirs = (playing_pong(each, NativeAtari("Pong", 4), train_freq=1) for each in (DQN, sb3.DQN))
    yield from compare("Pong, 4 native games", ours, {"SB3": theirs}, 5, THREADS)


def pong_prioritized():
    from rl_agents.atari import wrapped_atari

    ours, uniform = (
        playing_pong(DQN, wrapped_atari("Pong"), prioritized_replay=flag) for flag in (True, False)
    )
    yield from compare("Pong, prioritized", ours, {"uniform": uniform}, 9)


def interfaces():
    cartpole, watcher = partial(make_vec_env, "CartPole-v1"), ConvertCallback(lambda *_: True)
    yield from against_sb3("A callback on every step", 2000, cartpole, callback=watcher)
    yield from against_sb3("8 environments", 16_000, partial(cartpole, 8))
    yield from against_sb3("VecNormalize", 2000, lambda: VecNormalize(cartpole()))
    yield from against_sb3(
        "GELU, which torch runs", 2000, cartpole, policy_kwargs={"activation_fn": torch.nn.GELU}
    )
    yield from against_sb3("Taxi, from its table", 2000, lambda: "Taxi-v4")
    images = {"policy": "MultiInputPolicy", "buffer_size": 2000}
    yield from against_sb3("An image and a vector", 400, SimpleMultiObsEnv, **images)


def predict():
    models = [each("MlpPolicy", "CartPole-v1", device="cpu") for each in (DQN, sb3.DQN)]

    def rate(model, observation):
        calls = partial(model.predict, observation, deterministic=True)
        return 500 / seconds(lambda: [calls() for _ in range(500)])

    for title, shape in ("predict, calls with one row", (4,)), ("predict, calls with 1,000 rows", (1000, 4)):
        ours, theirs = (partial(rate, model, np.ones(shape, np.float32)) for model in models)
        yield from compare(title, ours, {"SB3": theirs})


CELLS = {
    f.__name__: f
    for f in (defaults, zoo, prioritized, pong, pong_native, pong_prioritized, interfaces, predict)
}
HEADER = ["Work", "Ours, per second", "Peer", "Peer, per second", "Ratio"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="+", choices=CELLS)
    print_table(HEADER, (row for cell in parser.parse_args().cells for row in CELLS[cell]()))
