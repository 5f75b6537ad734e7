"""Both sides get the same settings, and go on with a run that is past its warm-up and explores on 1% of its steps.
The first call includes the warm-up. Torch has one thread, or two for pictures.

Atari games have RL Zoo's settings, with batches of 8, 32 or 320 drawn from 800 earlier steps, and one update for
every four steps. Our convolutions skip patches that occur twice in a batch, so busy screens gain less: Pong is sparse,
and Seaquest and Zaxxon, which were not used while tuning, are usual and scrolling. The options are timed
beside our own plain DQN, since SB3 lacks them, and replay files beside SB3's pickles.
"""

import functools
import tempfile
from pathlib import Path

from benchmarks.sweep.timing import Race, Row, repeated

MID_RUN = {"exploration_initial_eps": 0.01, "exploration_final_eps": 0.01, "seed": 0, "device": "cpu"}
WIDTHS, BATCHES = (16, 64, 208), (8, 32, 320)


def algorithms():
    import stable_baselines3

    from rl_agents import DQN

    return DQN, stable_baselines3.DQN


def going_on(algorithm, policy, env, **settings):
    """The side that takes further steps of one run."""
    model = algorithm(policy, env, **MID_RUN | settings)

    def side(steps):
        warm_up = max(0, model.learning_starts - model.num_timesteps)
        model.learn(warm_up + steps, reset_num_timesteps=False)

    return side


def race(make_env, policy="MlpPolicy", least=100, sides=None, **settings) -> Race:
    return Race(*(going_on(each, policy, make_env(), **settings) for each in sides or algorithms()), least)


def acrobots(n_envs=1):
    from stable_baselines3.common.env_util import make_vec_env

    return make_vec_env("Acrobot-v1", n_envs, seed=0)


def cartpole():
    import sbx
    import torch

    from rl_agents.replay import preset

    torch.set_num_threads(1)
    ours, sb3 = algorithms()
    zoo = preset("zoo-cartpole", **MID_RUN)
    for name, peer in ("SB3", sb3), ("SBX", sbx.DQN):
        for work, settings, least in ("SB3's defaults", {}, 2000), ("the Zoo's settings", zoo, 1024):
            # SBX has other defaults for these.
            same = {"policy_kwargs": {"net_arch": [64, 64]}, "target_update_interval": 10_000} | settings
            on_env = functools.partial(race, least=least, sides=(ours, peer), **same)
            yield Row(
                f"CartPole, {work}, beside {name}",
                "a step",
                name,
                on_env,
                (None, lambda: "CartPole-v1", None),
            )


def playing(game, n_envs, batch_size, device="cpu", native=False) -> Race:
    from rl_agents.atari import NativeAtari, wrapped_atari
    from rl_agents.replay import preset

    settings = preset(
        "zoo-atari", buffer_size=5000, learning_starts=800, batch_size=batch_size, device=device
    )
    settings |= {"train_freq": max(1, 4 // n_envs), "gradient_steps": max(1, n_envs // 4)}
    make_env = functools.partial(NativeAtari if native else wrapped_atari, game, n_envs, 0)
    return race(make_env, "CnnPolicy", 16 if batch_size > 100 else 64, **settings)


def pictures():
    import torch
    from stable_baselines3.common.envs import SimpleMultiObsEnv

    torch.set_num_threads(2)
    usual = None, 32, None
    for game, n_envs, sizes in (
        ("Pong", 1, usual),
        ("Seaquest", 1, BATCHES),
        ("Zaxxon", 1, usual),
        ("Seaquest", 8, usual),
    ):
        work = f"{game}, SB3's wrappers" if n_envs == 1 else f"{game}, {n_envs} native games"
        work += ", batches of 8/32/320" if sizes is BATCHES else ""
        yield Row(work, "a step", "SB3", functools.partial(playing, game, n_envs, native=n_envs > 1), sizes)

    def dictionaries(size):
        return race(SimpleMultiObsEnv, "MultiInputPolicy", 64, batch_size=size, buffer_size=2000)

    yield Row("An image and a vector, batches of 8/32/320", "a step", "SB3", dictionaries, BATCHES)


def through_python():
    import torch
    from stable_baselines3.common.buffers import ReplayBuffer
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)

    class OwnBuffer(ReplayBuffer):
        pass

    def row(work, make_env, activation=torch.nn.ReLU, **settings):
        def of_width(width):
            layers = {"net_arch": [width, width], "activation_fn": activation}
            return race(make_env, policy_kwargs=layers, **settings)

        return Row(f"Acrobot, {work}, 16/64/208 units", "a step", "SB3", of_width, WIDTHS)

    yield row("GELU, which torch runs", acrobots, torch.nn.GELU)
    yield row("GELU, 8 environments", lambda: acrobots(8), torch.nn.GELU, least=320)
    yield row("`VecNormalize`", lambda: VecNormalize(acrobots()))
    yield row("a user's buffer class", acrobots, replay_buffer_class=OwnBuffer)


def options():
    import torch

    torch.set_num_threads(1)
    ours, sb3 = algorithms()

    def row(work, option, peer):
        def of_size(size):
            sides = functools.partial(ours, **option), functools.partial(sb3, **option) if peer else ours
            return race(lambda: "Acrobot-v1", least=400, sides=sides, batch_size=size)

        beside = "SB3" if peer else "our plain DQN"
        return Row(f"Acrobot, {work}, batches of 8/32/320", "a step", beside, of_size, BATCHES, not peer)

    yield row("5-step returns", {"n_steps": 5}, peer=True)
    yield row("prioritized", {"prioritized_replay": True}, peer=False)
    yield row("double and dueling", {"double_q": True, "dueling": True}, peer=False)


def files():
    from rl_agents.atari import NativeAtari

    folder = tempfile.TemporaryDirectory()
    paths = [Path(folder.name, name) for name in ("ours.pkl", "peer.pkl")]

    @functools.lru_cache(3)
    def filled(size):
        settings = {"buffer_size": size, "learning_starts": 2 * size}
        return [each("CnnPolicy", NativeAtari("Seaquest"), **settings).learn(size) for each in algorithms()]

    def calling(method, size):
        pairs = list(zip(filled(size), paths, strict=True))
        for model, path in pairs:
            model.save_replay_buffer(path)
        return Race(*(repeated(functools.partial(getattr(model, method), path)) for model, path in pairs))

    for method in "save_replay_buffer", "load_replay_buffer":
        work = "Seaquest, 100/1k/10k transitions"
        yield Row(
            work, f"`{method}`", "SB3", functools.partial(calling, method), (100, 1000, 10_000), rounds=1
        )


GROUPS = {group.__name__: group for group in (cartpole, pictures, through_python, options, files)}
