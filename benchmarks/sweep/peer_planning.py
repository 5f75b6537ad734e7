"""The planners' work, done by QuantEcon, mdpsolver and plain SciPy, and the choice of the fastest."""

import itertools
import multiprocessing
import time
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import bicgstab, spsolve

from benchmarks.sweep.timing import Side, Took, repeated
from rl_envs import MDP

TOL = 1e-6
# The libraries' tolerance is on the policy's loss, which is twice the error of the values.
EPSILON = 2 * TOL


class Tables:
    """An MDP as the peers take it: ending leads to one more state, which pays nothing for ever."""

    def __init__(self, mdp: MDP) -> None:
        S, self.A = mdp.R.shape
        can_end = bool(mdp.terminated.any())
        self.S, extra = S + can_end, self.A * can_end
        probability = np.append(mdp.probability, np.ones(extra))
        successor = np.append(np.where(mdp.terminated, S, mdp.next_state), np.full(extra, S))
        offsets = np.append(mdp.offsets, mdp.offsets[-1] + 1 + np.arange(extra))
        entries = probability, successor.astype(np.int32), offsets.astype(np.int32)
        self.T = csr_array(entries, shape=(self.S * self.A, self.S))
        self.T.sum_duplicates()
        self.R = np.append(mdp.R, np.zeros(extra))
        self.full = self.T.toarray() if self.T.nnz > self.S * self.S * self.A / 4 or self.S < 150 else None
        # SciPy's side needs no such state, and at gamma = 1 it would make the equations singular.
        self.n, self.rewards = S, mdp.R.ravel().copy()
        self.moves = (self.T if self.full is None else self.full)[: S * self.A, :S].copy()

    def chain(self, policy):
        """The transitions and rewards under actions `[S]` or probabilities `[S, A]`."""
        first_rows = np.arange(self.n + 1) * self.A
        if policy.ndim == 1:
            return self.moves[first_rows[:-1] + policy], self.rewards[first_rows[:-1] + policy]
        rewards = (policy * self.rewards.reshape(policy.shape)).sum(axis=1)
        if self.full is not None:
            return (policy[:, None] @ self.moves.reshape(self.n, self.A, self.n))[:, 0], rewards
        return csr_array((policy.ravel(), np.arange(policy.size), first_rows)) @ self.moves, rewards

    def action_values(self, gamma, V):
        return (self.rewards + gamma * (self.moves @ V)).reshape(self.n, self.A)

    @cached_property
    def lists(self):
        def nested(values):
            flat = values.tolist()
            rows = [flat[start:stop] for start, stop in itertools.pairwise(self.T.indptr.tolist())]
            return [rows[start : start + self.A] for start in range(0, len(rows), self.A)]

        rewards = self.R.reshape(self.S, self.A).tolist()
        return {
            "rewards": rewards,
            "tranMatProbs": nested(self.T.data),
            "tranMatColumns": nested(self.T.indices),
        }


class Method(NamedTuple):
    name: str
    run: Callable[..., np.ndarray]
    set_up: Callable[[], object] | None = None  # untimed, before each run, which is given its result


def quantecon(tables: Tables, gamma: float):
    from quantecon.markov import DiscreteDP

    with warnings.catch_warnings(action="ignore"):  # that gamma = 1 needs a horizon
        if tables.full is not None:
            return DiscreteDP(
                tables.R.reshape(-1, tables.A), tables.full.reshape(tables.S, tables.A, -1), gamma
            )
        return DiscreteDP(tables.R, tables.T, gamma, *np.divmod(np.arange(tables.R.size), tables.A))


def quantecon_methods(tables: Tables, gamma: float, *names: str, **options) -> list[Method]:
    """`mpi 5` is modified policy iteration with 5 sweeps a policy."""
    problem = quantecon(tables, gamma)
    problem.bellman_operator(np.zeros(tables.S), np.zeros(tables.S), np.zeros(tables.S, int))  # compiles
    problem.RQ_sigma(problem.compute_greedy(problem.bellman_operator(np.zeros(tables.S))))

    def run(method, sweeps=20):
        return problem.solve(method, epsilon=EPSILON, max_iter=10**9, k=int(sweeps), **options).v

    return [Method(f"QuantEcon {name}", partial(run, *name.split())) for name in names]


def mdpsolver_method(tables: Tables, gamma: float, algorithm: str, update: str) -> Method:
    import mdpsolver

    lists = tables.lists

    def load():  # a solved model may start from its last answer, so each serves once
        model = mdpsolver.model()
        model.mdp(discount=gamma, **lists)
        return model

    def run(model):
        model.solve(algorithm, EPSILON, update, makeFinalCheck=False, parallel=update == "standard")
        return lambda: np.array(model.getValueVector())

    return Method(f"mdpsolver {algorithm} {update}", run, load)


def fastest(
    methods: Sequence[Method], limit: float, agrees: Callable[[np.ndarray], bool]
) -> tuple[str, Side]:
    """The quickest method whose answer agrees, among those that finish within `limit` seconds."""
    best, stopped = None, False
    for method in methods:
        if (result := _apart(method, limit)) is None:
            stopped = True
        elif agrees(result[1]):
            best, limit = (method, result[0]) if best is None or result[0] < limit else (best, limit)
    if best is None and not stopped:
        raise AssertionError(f"Our answer differs from that of {', '.join(each.name for each in methods)}")
    if best is None:
        return "none finished", repeated(lambda: Took(limit, stopped=True))
    if best.set_up or limit > 0.3:
        return best.name, repeated(lambda: Took(limit))
    return best.name, repeated(best.run)


def _apart(method: Method, limit: float) -> tuple[float, np.ndarray] | None:
    """The best time and the answer, from a forked process: nothing else can stop these libraries' loops."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def child():
        for _ in range(3):
            arguments = [method.set_up()] if method.set_up else []
            sender.send(None)
            start = time.perf_counter()
            answer = method.run(*arguments)
            sender.send(time.perf_counter() - start)
            sender.send(answer() if callable(answer) else answer)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    runs = []
    while len(runs) < 3 and sum(seconds for seconds, _ in runs) < 0.1:
        receiver.recv()
        # A first run pays for the memory that the fork has not copied yet.
        if not receiver.poll(1.3 * limit + 0.02):
            break
        runs.append((receiver.recv(), receiver.recv()))
    process.kill()
    process.join()
    return min(runs, key=lambda run: run[0], default=None)


def with_action_values(evaluate, tables: Tables, policy, gamma):
    V = evaluate(tables, policy, gamma)
    tables.action_values(gamma, V)
    return V


def lu_values(tables: Tables, policy, gamma):
    P, R = tables.chain(policy)
    if tables.full is not None:
        return np.linalg.solve(np.eye(tables.n) - gamma * P, R)
    return spsolve(eye_array(tables.n, format="csr") - gamma * P, R)


def krylov_values(tables: Tables, policy, gamma):
    P, R = tables.chain(policy)
    identity = eye_array(tables.n, format="csr") if tables.full is None else np.eye(tables.n)
    with np.errstate(all="ignore"):
        return bicgstab(identity - gamma * P, R, rtol=0, atol=1e-9 * abs(R).max())[0]


def repeat_until_settled(update, n, gamma):
    """At gamma = 1 no change is small enough to prove anything, so this stops at a hundredth of TOL."""
    V, enough = np.zeros(n), TOL * (1 - gamma) / gamma or TOL / 100
    while True:
        previous, V = V, update(V)
        if abs(V - previous).max() <= enough:
            return V


def swept_values(tables: Tables, policy, gamma):
    P, R = tables.chain(policy)
    P = gamma * P
    return repeat_until_settled(lambda V: R + P @ V, tables.n, gamma)


def limited_values(tables: Tables, policy, steps):
    (P, R), V = tables.chain(policy), np.zeros(tables.n)
    for _ in range(steps):
        V = R + P @ V
    return V


def value_iteration(tables: Tables, gamma):
    # Taking the maximum column by column is several times faster than along the short axis.
    return repeat_until_settled(
        lambda V: np.ascontiguousarray(tables.action_values(gamma, V).T).max(axis=0), tables.n, gamma
    )


def policy_iteration(tables: Tables, gamma, policy):
    while True:
        V = lu_values(tables, policy, gamma)
        Q = tables.action_values(gamma, V)
        better = Q.max(axis=1) > V + 1e-12 * abs(V).max()
        if not better.any():
            return V
        policy = np.where(better, Q.argmax(axis=1), policy)
