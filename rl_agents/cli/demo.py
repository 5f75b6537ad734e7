"""`rlcourse demo`."""


def demo() -> None:
    """Solve three MDPs, learn them, and print the learned values beside the exact ones."""
    import gymnasium as gym
    from rich.console import Console
    from rich.table import Table

    from rl_agents import QLearning, grade

    console = Console()
    for name, steps in ("Football", 50_000), ("Chain", 50_000), ("GridWorld", 2_000_000):
        env = gym.make(f"RLCourse/{name}-v0")
        agent = QLearning("TabularPolicy", env, gamma=0.9, seed=0).learn(steps)
        result = grade(agent, env)
        table = Table(
            "state", "exact V*", "learned", title=f"{name}: {steps:,} steps of Q-learning", min_width=48
        )
        table.caption = f"regret {result.regret:.3g}"
        for state in (~result.solution.mdp.terminal).nonzero()[0]:
            table.add_row(str(state), f"{result.solution.V[state]:.4f}", f"{agent.v_table[state]:.4f}")
        console.print(table)
