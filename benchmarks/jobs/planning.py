"""The planning jobs, by us and by the peers. Each prints its answer, and imports only what it needs.

The tolerance is 1e-6 on the values. The libraries' is on the policy's loss, which is twice that.
"""

import itertools
from pathlib import Path

import numpy as np

GAMMA, EPSILON, HORIZON = 0.99, 2e-6, 100


def _arrays():
    if Path("T.npy").exists():
        return np.load("T.npy"), np.load("R.npy")
    from scipy.sparse import load_npz

    return load_npz("T.npz"), np.load("R.npy")


def _mdp():
    from rl_envs import MDP

    return MDP.from_arrays(*_arrays(), initial=0)


def _quantecon(T, R, gamma: float = GAMMA):
    from quantecon.markov import DiscreteDP

    if T.ndim == 3:
        return DiscreteDP(R, T, gamma)
    return DiscreteDP(R.ravel(), T, gamma, *np.divmod(np.arange(R.size), R.shape[1]))


def _solved(problem):
    return problem.solve("modified_policy_iteration", epsilon=EPSILON, max_iter=10**9)


def _mdpsolver():
    import mdpsolver

    (T, R), model = _arrays(), mdpsolver.model()

    def nested(values):
        flat = values.tolist()
        rows = [flat[start:stop] for start, stop in itertools.pairwise(T.indptr.tolist())]
        return [rows[start : start + R.shape[1]] for start in range(0, len(rows), R.shape[1])]

    model.mdp(GAMMA, R.tolist(), tranMatProbs=nested(T.data), tranMatColumns=nested(T.indices))
    return model


def lake(_size: int) -> None:
    from rl_agents import planning

    print(planning.solve("FrozenLake8x8-v1", GAMMA).V[0])


def lake_by_quantecon(_size: int) -> None:
    import gymnasium as gym

    P, T, R = gym.make("FrozenLake8x8-v1").unwrapped.P, np.zeros((64, 4, 64)), np.zeros((64, 4))
    for s, a in np.ndindex(R.shape):
        for probability, s_next, r, _ in P[s][a]:
            T[s, a, s_next] += probability
            R[s, a] += probability * r
    print(_solved(_quantecon(T, R)).v[0])


def csv_by_quantecon(_size: int, gamma: float) -> None:
    import pandas as pd
    from scipy.sparse import csr_matrix

    rows = pd.read_csv("table.csv")
    S, A = rows.state.max() + 1, rows.action.max() + 1
    pair = rows.state * A + rows.action
    T = csr_matrix((rows.probability, (pair, rows.next_state)), (S * A, S))
    R = np.bincount(pair, rows.probability * rows.reward).reshape(S, A)
    best = _solved(_quantecon(T, R, gamma))
    Q = R + gamma * (T @ best.v).reshape(S, A)
    pd.DataFrame(Q).assign(value=best.v, action=best.sigma).to_csv("peer.csv")


def solve(_size: int) -> None:
    from rl_agents import planning

    print(planning.solve(_mdp(), GAMMA).V[0])


def solve_by_quantecon(_size: int) -> None:
    print(_solved(_quantecon(*_arrays())).v[0])


def solve_by_mdpsolver(_size: int) -> None:
    model = _mdpsolver()
    model.solve("mpi", EPSILON, makeFinalCheck=False)
    print(model.getValue(0))


def horizon(_size: int) -> None:
    from rl_agents import planning

    print(planning.solve(_mdp(), GAMMA, horizon=HORIZON).V[0])


def horizon_by_quantecon(_size: int) -> None:
    from quantecon.markov import backward_induction

    print(backward_induction(_quantecon(*_arrays()), HORIZON)[0][0, 0])


def gain(_size: int) -> None:
    from rl_agents import planning

    print(planning.solve_average(_mdp()).policy[-1])


def gain_by_mdpsolver(_size: int) -> None:
    model = _mdpsolver()
    model.solve("mpi", EPSILON, criterion="average", makeFinalCheck=False)
    print(model.getPolicy()[-1])


def regret(_size: int) -> None:
    from rl_agents import grade

    mdp = _mdp()
    print(grade(np.zeros(mdp.n_states, int), mdp, GAMMA).regret)


def regret_by_quantecon(_size: int) -> None:
    problem = _quantecon(*_arrays())
    print(_solved(problem).v[0] - problem.evaluate_policy(np.zeros(problem.num_states, int))[0])
