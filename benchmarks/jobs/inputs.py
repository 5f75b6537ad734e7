"""The files that jobs start from, written to the current folder."""

import numpy as np


def arrays(n_states: int, family: str) -> None:
    """T [S * A, S] and R [S, A], in which ending leads to one more state."""
    from scipy.sparse import save_npz

    from benchmarks import planning_problems
    from benchmarks.sweep.peer_planning import Tables

    tables = Tables(getattr(planning_problems, family)(n_states))
    np.save("R.npy", tables.R.reshape(tables.S, tables.A))
    if tables.full is None:
        save_npz("T.npz", tables.T, compressed=False)
    else:
        np.save("T.npy", tables.full.reshape(tables.S, tables.A, tables.S))


def csv_table(n_states: int) -> None:
    """Three actions, each with three outcomes among the next hundred states on a ring."""
    rng = np.random.default_rng(n_states)
    state, action, outcome = np.indices((n_states, 3, 3)).reshape(3, -1)
    next_state = (state + 33 * outcome + rng.integers(33, size=len(state))) % n_states
    rows = np.column_stack(
        [state, action, next_state, np.take([0.5, 0.3, 0.2], outcome), rng.random(len(state))]
    )
    header = "state,action,next_state,probability,reward"
    np.savetxt("table.csv", rows, "%d,%d,%d,%g,%.3f", header=header, comments="")


def models(copies: int) -> None:
    from stable_baselines3 import DQN

    for seed in range(copies):
        DQN("MlpPolicy", "CartPole-v1", buffer_size=8, seed=seed).save(f"class/{seed}.zip")


def model(_steps: int) -> None:
    models(1)
