"""The three core problems, solved and learned."""

from typing import NamedTuple

import gymnasium as gym

from rl_agents import QLearning, grade

STEPS = {"RLCourse/Football-v0": 50_000, "RLCourse/Chain-v0": 50_000, "RLCourse/GridWorld-v0": 2_000_000}


class Learned(NamedTuple):
    """What Q-learning made of one problem. The values are by the name of each state that is not terminal."""

    env_id: str
    steps: int
    gamma: float
    regret: float
    exact: dict[str, float]
    learned: dict[str, float]


def learn_core_problems(gamma: float = 0.9, seed: int = 0) -> list[Learned]:
    """Solve Football, Chain and GridWorld, and train Q-learning with its default settings on each."""
    lessons = []
    for env_id, steps in STEPS.items():
        env = gym.make(env_id)
        agent = QLearning("TabularPolicy", env, gamma=gamma, seed=seed).learn(steps)
        result = grade(agent, env)
        mdp = result.solution.mdp
        states = [s for s in range(mdp.n_states) if not mdp.terminal[s]]
        names = {s: mdp.state_names[s] if mdp.state_names else str(s) for s in states}
        exact, learned = (
            {name: float(V[s]) for s, name in names.items()} for V in (result.solution.V, agent.v_table)
        )
        lessons.append(Learned(env_id, steps, gamma, result.regret, exact, learned))
    return lessons
