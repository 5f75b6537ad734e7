"""The time of `grade`, and the memory of a million-state grid from building to grading."""

import resource

import gymnasium as gym
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from timing import print_table, run_sections, seconds, take_turns

from rl_agents import QLearning, grade
from rl_agents.planning import solve


def million_states():
    made = {}
    stages = {
        "gym.make": lambda: gym.make("RLCourse/GridWorld-v0", size=1000),
        "solve": lambda: solve(made["gym.make"], 0.99).V,
        "learn(10_000_000)": lambda: QLearning("TabularPolicy", made["gym.make"], seed=0).learn(10_000_000),
        "grade": lambda: grade(made["learn(10_000_000)"], made["gym.make"]),
    }

    def row(name):
        elapsed = seconds(lambda: made.update({name: stages[name]()}))
        return (
            name,
            f"{elapsed:.1f}",
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f}",
        )

    print_table(["1000x1000 grid, one process", "seconds", "peak GB so far"], map(row, stages))


def against_sampling():
    def row(env_id):
        env = gym.make(env_id)
        agent = QLearning("TabularPolicy", env, seed=0).learn(1_000_000)
        sides = {
            "exact": lambda: seconds(lambda: grade(agent, env).episode_return),
            "sampled": lambda: seconds(lambda: evaluate_policy(agent, Monitor(env), 100)),
        }
        return env_id, *(f"{1000 * elapsed:.1f}" for elapsed in take_turns(sides).values())

    header = ["Milliseconds", "`grade` with `episode_return`", "`evaluate_policy`, 100 episodes"]
    print_table(header, map(row, ["RLCourse/GridWorld-v0", "FrozenLake8x8-v1", "Taxi-v4"]))


if __name__ == "__main__":
    run_sections(million_states, against_sampling)
