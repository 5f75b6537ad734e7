"""The best that a policy can do if it must act alike in states that look alike.

That policy may be random, and no backup finds it, so this is branch and bound. A region allows, for each look, the
mixtures of a few corner distributions. No policy in it beats the optimum of the MDP whose actions are those corners.
"""

import math

import numpy as np

from rl_agents.planning import ConvergenceError, Solution, UnboundedValueError, solve
from rl_envs import MDP

MOST_OUTCOMES = 3_000_000
"""Over all the MDPs of the search, which then takes about a second."""


def look_alike_optimum(best: Solution, looks: np.ndarray, tol: float) -> tuple[float, float]:
    """Bounds on its start value, `tol` apart if the work allows. States with the look -1 are unlike all others."""
    mdp, shared = best.mdp, looks >= 0
    n_looks, pure = looks.max() + 1, np.eye(mdp.n_actions)
    legal, votes = np.zeros((n_looks, mdp.n_actions), bool), np.zeros((n_looks, mdp.n_actions))
    legal[looks[shared]] = mdp.legal[shared]
    np.add.at(votes, looks[shared], best.optimal_actions[shared])

    def value_of(policy: np.ndarray) -> float:
        corners = np.broadcast_to(policy[:, None], (1, n_looks, *pure.shape))
        return _optima(best, looks, corners, tol, side=-1)[0]

    regions = np.broadcast_to(pure, (1, n_looks, *pure.shape))  # [region, look, corner, action]
    highs = np.array([best.start_value + best.error_bound])
    low, closed_high = value_of(pure[votes.argmax(axis=1)]), -math.inf
    affordable = MOST_OUTCOMES // (mdp.reward.size * mdp.n_actions)
    while True:
        centre = (regions[highs.argmax()] * legal[..., None]).sum(axis=1) / legal.sum(axis=1, keepdims=True)
        low = max(low, value_of(centre))
        is_open = highs > low + tol
        affordable -= 2 * is_open.sum() + 1
        if affordable < 0 or not is_open.any():
            break
        closed_high = max(closed_high, highs.max(initial=-math.inf, where=~is_open))
        regions = _halves(regions[is_open], legal)
        highs = np.minimum(np.tile(highs[is_open], 2), _optima(best, looks, regions, tol, side=1))
    if low == -math.inf:
        raise ConvergenceError(
            f"Some states look alike, and at gamma = {best.gamma} no policy that acts alike in them was found "
            "whose value can be proven. Use a lower gamma."
        )
    return float(low), float(max(closed_high, highs.max()))


def _halves(regions: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """Each region, cut at the middle of its longest edge."""
    products = regions @ regions.swapaxes(-1, -2)
    squares = np.einsum("rlcc->rlc", products)
    edges = (squares[..., :, None] + squares[..., None, :] - 2 * products) * (
        legal[:, :, None] & legal[:, None]
    )
    look, one, other = np.unravel_index(edges.reshape(len(edges), -1).argmax(axis=1), edges.shape[1:])
    each, first, second = np.arange(len(regions)), regions.copy(), regions.copy()
    middle = (regions[each, look, one] + regions[each, look, other]) / 2
    first[each, look, one] = second[each, look, other] = middle
    return np.concatenate([first, second])


def _optima(best: Solution, looks: np.ndarray, regions: np.ndarray, tol: float, side: int) -> np.ndarray:
    """The optimal start value of each region's MDP, bounded from above (`side` 1) or from below (-1)."""
    try:
        found = solve(_side_by_side(best.mdp, looks, regions), best.gamma, tol=tol / 8, progress=False)
    except (UnboundedValueError, ConvergenceError):
        return np.full(len(regions), side * math.inf)
    return (found.V.reshape(len(regions), -1) * best.mdp.initial).sum(axis=1) + side * found.error_bound


def _side_by_side(mdp: MDP, looks: np.ndarray, regions: np.ndarray) -> MDP:
    """A copy of `mdp` for each region, in which action `k` is the mixture at corner `k`."""
    S, A, copies = mdp.n_states, mdp.n_actions, len(regions)
    # Where a look is shared, each corner lists all the outcomes of the state.
    row, is_shared = np.arange(S * A), (looks >= 0).repeat(A)
    first = mdp.offsets[np.where(is_shared, row - row % A, row)]
    lengths = mdp.offsets[np.where(is_shared, row - row % A + A, row + 1)] - first
    source = np.arange(lengths.sum()) + (first + lengths - lengths.cumsum()).repeat(lengths)
    state, corner = np.divmod(row.repeat(lengths), A)
    action = (row % A).repeat(np.diff(mdp.offsets))[source]
    weights = np.where(looks[state] >= 0, regions[:, looks[state], corner, action], 1.0)
    return MDP(
        copies * S,
        A,
        np.append(0, np.tile(lengths, copies).cumsum()),
        (weights * mdp.probability[source]).ravel(),
        (mdp.next_state[source] + S * np.arange(copies)[:, None]).ravel(),
        np.tile(mdp.reward[source], copies),
        np.tile(mdp.terminated[source], copies),
        legal=np.tile(mdp.legal, (copies, 1)),
    )
