"""Both sides have two layers of 64 units for the actor and two for the critic, and one thread. CartPole has SB3's
defaults: tanh, rollouts of 2,048 steps, minibatches of 64 and 10 epochs. Pendulum has ReLU, 4 environments of 1,024
steps, minibatches of 256 and 2 epochs. rejax compiles gymnax's version of the environment, and evaluates nothing.
Beside it, each call trains for about 100,000 steps, as the Zoo does.
"""

import atexit
import json
import subprocess
from functools import partial
from pathlib import Path

import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env

import rl_agents
from benchmarks.jobs.rejax import PPO_WORK, ppo_settings
from benchmarks.jobs.running import ROOT
from benchmarks.sweep.specialists import ONE_SIZE, STEP, learning
from benchmarks.sweep.timing import Race, Row, Took

WHOLE_RUN = 25 * 4096


def rollout_size(env_id: str) -> int:
    n_envs, _, settings = PPO_WORK[env_id]
    return n_envs * settings["n_steps"]


def agent(cls, env_id: str, **changes):
    n_envs, activation, settings = PPO_WORK[env_id]
    network = {"activation_fn": getattr(torch.nn, activation)}
    env = make_vec_env(env_id, n_envs)
    return learning(cls("MlpPolicy", env, policy_kwargs=network, seed=0, device="cpu", **settings | changes))


def rejax(env_id: str):
    size, theirs = rollout_size(env_id), json.dumps(ppo_settings(env_id))
    command = [ROOT / ".venv-rejax/bin/python", Path(__file__).with_name("peer_rejax.py"), theirs]
    peer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(peer.communicate)

    def side(steps: int) -> Took:
        print(steps // size, file=peer.stdin, flush=True)
        return Took(float(peer.stdout.readline()))

    return side


def peers():
    torch.set_num_threads(1)

    def race(env_id: str, peer, _size, **changes) -> Race:
        least = WHOLE_RUN if peer is rejax else rollout_size(env_id)
        return Race(agent(rl_agents.PPO, env_id, **changes), peer(env_id, **changes), least)

    sb3 = partial(agent, stable_baselines3.PPO)
    for env_id in PPO_WORK:
        for name, peer in ("SB3", sb3), ("rejax", rejax):
            yield Row(env_id, STEP, name, partial(race, env_id, peer), ONE_SIZE)
    with_sde = partial(race, "Pendulum-v1", sb3, use_sde=True, sde_sample_freq=4)
    yield Row("Pendulum-v1, `use_sde=True`", STEP, "SB3", with_sde, ONE_SIZE)


GROUPS = {"peers": peers}
