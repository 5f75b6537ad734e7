"""The `RLCourse/*` ids."""

import gymnasium as gym

ENTRY_POINTS = {
    "RLCourse/Football-v0": "rl_envs.problems.football:FootballEnv",
    "RLCourse/Chain-v0": "rl_envs.problems.chain:ChainEnv",
    "RLCourse/GridWorld-v0": "rl_envs.grid.env:GridWorldEnv",
}


def register_all() -> None:
    for env_id, entry_point in ENTRY_POINTS.items():
        # MDPEnv enforces order and its time limit itself, so no wrapper need slow its step.
        gym.register(env_id, entry_point, order_enforce=False, disable_env_checker=True)
