"""Bellman's operators. The functions check their arguments; `Bellman` is the same for loops that call them often."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rl_agents.planning.arguments import checked_gamma, checked_policy, checked_values, taken_actions
from rl_agents.planning.solvers.bellman import Change, backup, swept
from rl_agents.planning.solvers.endless import exact_values
from rl_agents.planning.solvers.linear import chain_values
from rl_agents.planning.solvers.model import Floats, Indices, mixing_matrix, prepare, with_end
from rl_agents.planning.solvers.progress import Progress
from rl_envs import Model, as_mdp
from rl_envs.mdp import MAX_DENSE_ENTRIES


def q_values(model: Model, V: ArrayLike, gamma: float) -> Floats:
    """`Q[s, a] = R(s, a) + gamma * sum over s' of p(s' | s, a) V[s']`, and -inf if `a` is illegal.

    An outcome that ends the episode adds no value, wherever it leads.
    """
    bellman = Bellman(model, gamma)
    return bellman.q_values(checked_values(bellman.mdp, V, "V"))


def greedy_policy(model: Model, V: ArrayLike, gamma: float) -> Indices:
    """Each state's first action with the largest of the `q_values`."""
    return q_values(model, V, gamma).argmax(axis=1)


def policy_tables(model: Model, policy: ArrayLike, *, sparse: bool = False) -> tuple[Any, Floats]:
    """`T_pi[s, s']` and `R_pi[s]`, such that the policy's values solve `V = R_pi + gamma * T_pi @ V`.

    A row sums to 1, less the chance of ending the episode in a state that is not terminal.
    With `sparse`, `T_pi` is a SciPy CSR array.
    """
    from scipy.sparse import csr_array

    mdp = as_mdp(model)
    S, policy = mdp.n_states, checked_policy(mdp, policy)
    if not sparse and S * S > MAX_DENSE_ENTRIES:
        raise ValueError(f"A dense [{S}, {S}] array would take {S * S * 8e-9:,.1f} GB: pass sparse=True.")
    goes_on = ~mdp.terminated | mdp.terminal[mdp.next_state]
    T = csr_array((mdp.probability * goes_on, mdp.next_state, mdp.offsets), shape=(mdp.R.size, S))
    pi = mixing_matrix(policy if policy.ndim == 2 else taken_actions(policy, mdp.n_actions))
    return pi @ T if sparse else (pi @ T).toarray(), pi @ mdp.R.ravel()


class Bellman:
    """The operators of one MDP at one gamma."""

    def __init__(self, model: Model, gamma: float) -> None:
        self.gamma, self.mdp = checked_gamma(gamma), as_mdp(model)
        self.prepared = prepare(self.mdp)

    def q_values(self, V: Floats) -> Floats:
        return self.prepared.table(backup(self.prepared.model, self.gamma, with_end(V)).Q)

    def best_values(self, V: Floats, in_place: bool) -> tuple[Floats, Change]:
        """`q_values(V).max(axis=1)` in one pass, and how far that is from `V`.

        With `in_place`, each state already reads the new values of earlier ones.
        """
        return swept(self.prepared.model, self.gamma, V, in_place)

    def policy_values(self, policy: np.ndarray, guess: Floats, progress: Progress) -> Floats:
        """The solution of `V = R_pi + gamma * T_pi @ V`."""
        chain, sizes = self.prepared.follow(policy)
        if self.gamma == 1:
            return exact_values(chain, 1.0, sizes, progress, guess=with_end(guess)).V[:-1]
        return chain_values(chain, self.gamma, progress, with_end(guess))[:-1]
