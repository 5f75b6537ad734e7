"""rejax's side of the jobs, on gymnax's versions of the environments. It runs in a virtual environment of its own."""

from benchmarks.jobs.scripts import use_one_core

# The number of environments, the activation, and SB3's keywords.
PPO_WORK = {
    "CartPole-v1": (1, "Tanh", {"n_steps": 2048, "batch_size": 64, "n_epochs": 10}),
    "Pendulum-v1": (4, "ReLU", {"n_steps": 1024, "batch_size": 256, "n_epochs": 2}),
}


def ppo_settings(env_id: str) -> dict:
    n_envs, activation, settings = PPO_WORK[env_id]
    return {
        "env": env_id,
        "agent_kwargs": {"activation": activation.lower()},
        "num_envs": n_envs,
        "num_steps": settings["n_steps"],
        "num_minibatches": n_envs * settings["n_steps"] // settings["batch_size"],
        "num_epochs": settings["n_epochs"],
        "max_grad_norm": 0.5,
        "ent_coef": 0.0,
    }


def _train(name: str, iterations: int, settings: dict) -> None:
    """Its own `train` would also evaluate."""
    use_one_core()
    import jax
    import rejax

    algorithm = getattr(rejax, name).create(**settings)

    @jax.jit
    def train(key):
        state = algorithm.init_state(key)
        return jax.lax.fori_loop(0, iterations, lambda _, each: algorithm.train_iteration(each), state)

    jax.block_until_ready(train(jax.random.PRNGKey(0)))


def ppo(steps: int, env_id: str) -> None:
    settings = ppo_settings(env_id)
    _train("PPO", -(-steps // (settings["num_envs"] * settings["num_steps"])), settings)


def dqn(steps: int) -> None:
    """It updates after each step of all its environments, so four make SB3's one update in four steps.

    It copies its whole buffer at each step, so a small one shows it at its best.
    """
    settings = {"env": "CartPole-v1", "agent_kwargs": {"activation": "relu"}, "total_timesteps": steps}
    settings |= {"num_envs": 4, "batch_size": 32, "fill_buffer": 100, "buffer_size": 1000, "ddqn": False}
    _train("DQN", steps // 4, settings | {"learning_rate": 1e-4, "target_update_freq": 10_000, "polyak": 0})
