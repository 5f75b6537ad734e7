"""`solve_average`: the most reward per step in the long run, with a proven error bound.

Whatever `h` is, every state's best gain lies between the least and the largest of `max_a (R + P h) - h`, and the
greedy policy earns at least the least (Odoni's bound). That holds in periodic and multichain models too. So the
search only has to find an `h`, the bias, that brings the two together.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rl_agents.planning.arguments import checked_tol
from rl_agents.planning.optimal import SMALL_STATES
from rl_agents.planning.results import AverageSolution
from rl_agents.planning.solvers.bellman import advantages, largest, row_maxima
from rl_agents.planning.solvers.errors import ConvergenceError, MultichainError
from rl_agents.planning.solvers.graphs import reachable
from rl_agents.planning.solvers.linear import chain_values
from rl_agents.planning.solvers.model import (
    EPSILON,
    Floats,
    Indices,
    Mask,
    PreparedMDP,
    SparseModel,
    frozen,
    prepare,
    select,
    sparse_matrix,
    with_end,
)
from rl_agents.planning.solvers.progress import Progress
from rl_agents.planning.solvers.search import Search
from rl_envs import MDP, Model, as_mdp
from rl_envs.checks import flag
from rl_envs.readers.assembly import check_size

_FIRST_HORIZON, _LONGEST_HORIZON = 1e5, 1e11
_MOST_ROUNDS, _PATIENCE = 60, 4


class _Estimate(NamedTuple):
    """For one `h`: `R + P h - h` for each row, the best rows, and for each state bounds on the best of them."""

    h: Floats
    rise: Floats
    rows: Indices
    low: Floats
    high: Floats

    @property
    def gain(self) -> float:
        return float(self.low.min() + self.high.max()) / 2

    @property
    def bound(self) -> float:
        return float(self.high.max() - self.low.min()) / 2 + 2 * EPSILON * abs(self.gain)


def solve_average(
    model: Model, *, tol: float = 1e-6, restart: bool = False, progress: bool | None = None
) -> AverageSolution:
    """The best reward per step of a task without end, with `|gain - best| <= error_bound <= tol` from every state.

    With `restart`, an episode that ends is followed by the next; without it, a model that can end is refused.
    Raises `MultichainError` if the best gain depends on the state, and `ConvergenceError` if floats cannot prove `tol`.
    """
    prepared, tol = prepare(as_mdp(model)), checked_tol(tol)
    mdp, endless = prepared.mdp, without_end(prepared, flag("restart", restart))
    with Progress("solve_average", progress) as status:
        best, rounds = _search(prepared, endless, tol, status)
        level = mdp.initial @ _long_run_mean(select(endless, best.rows), best.h, status)
    bias = best.h[:-1] - level
    Q = prepared.table(best.rise) - best.gain + bias[:, None]
    bias[_is_idle(mdp)], Q[_is_idle(mdp)] = 0, 0
    return AverageSolution(mdp, best.gain, bias, Q, prepared.actions(best.rows), best.bound, rounds)


def _search(
    prepared: PreparedMDP, model: SparseModel, tol: float, progress: Progress
) -> tuple[_Estimate, int]:
    """Each round corrects `h` by the discounted values of what it leaves unexplained.

    That shrinks the bound by about the time that the model takes to mix, over the horizon 1 / (1 - gamma).
    """
    aim = 0.0 if model.n_states <= SMALL_STATES else tol
    best = latest = _estimate(prepared, model, np.zeros(model.n_states + 1))
    horizon, setbacks, rounds = _FIRST_HORIZON, 0, 0
    while best.bound > aim and rounds < _MOST_ROUNDS and setbacks < (1 if best.bound <= tol else _PATIENCE):
        gamma, before, rounds = 1 - 1 / horizon, latest.bound, rounds + 1
        search = Search(model.with_reward(latest.rise - latest.gain), gamma, False, progress)
        correction = gamma * search.run(before / 1e4, any_constant=True)[0][:-1]
        latest = _estimate(prepared, model, with_end(latest.h[:-1] + (correction - correction.mean())))
        if latest.bound > tol:
            _refuse_unequal_gains(prepared, model, latest)
        if not latest.bound < 0.9 * best.bound and (best.bound <= tol or horizon == _LONGEST_HORIZON):
            setbacks += 1
        if latest.bound > before / 10:
            horizon = min(100 * horizon, _LONGEST_HORIZON)
        best = latest if latest.bound < best.bound else best
    if best.bound > tol:
        error = ConvergenceError(
            f"The gain is proven only to within {best.bound:.3g}, not tol={tol:g}: the rewards are too large, or "
            "the model takes too long to mix, for 64-bit floats. Raise tol, or scale the rewards down."
        )
        error.bound = best.bound
        raise error
    return best, rounds


def _estimate(prepared: PreparedMDP, model: SparseModel, h: Floats) -> _Estimate:
    rise, error = advantages(model, 1.0, h, prepared.sizes)
    rows = prepared.rows(prepared.table(rise).argmax(axis=1))
    error += 4 * EPSILON * largest(h)  # so that the bound still holds of `h` less a constant
    return _Estimate(h, rise, rows, (rise - error)[rows], row_maxima(prepared.table(rise + error)))


def _refuse_unequal_gains(prepared: PreparedMDP, model: SparseModel, found: _Estimate) -> None:
    """Odoni's bound also holds within any set of states that is never left."""
    rich, poor = int(found.low.argmax()), int(found.high.argmin())
    is_greedy = np.bincount(found.rows, minlength=model.reward.size) > 0
    at_least = found.low[reachable(model, is_greedy, [rich])].min()
    at_most = found.high[reachable(model, model.reward > -np.inf, [poor])].max()
    if at_least > at_most:
        raise MultichainError(
            f"This model is multichain, and has no one gain: from {prepared.mdp.describe_state(rich)} a step can "
            f"earn {at_least:.3g} or more, and from {prepared.mdp.describe_state(poor)} at most {at_most:.3g}. "
            "Use solve, with a gamma near 1."
        )


def _long_run_mean(chain: SparseModel, values: Floats, progress: Progress) -> Floats:
    """From each state. Discounted means of discounted means approach it, in a periodic chain too."""
    means, horizon, noise = values[:-1], _FIRST_HORIZON, 1e-12 * largest(values)
    change, unpaid = math.inf, chain.with_reward(0 * means)
    for _ in range(_MOST_ROUNDS):
        # Solving for the correction, not for the mean itself, keeps the digits that a long horizon would cost.
        gamma, drift = 1 - 1 / horizon, advantages(unpaid, 1.0, with_end(means), unpaid.reward)[0]
        if largest(drift) * horizon <= noise:
            break
        # Without a guess, it would sweep in vain from a goal that an endless chain does not have.
        correction = gamma * chain_values(chain.with_reward(drift), gamma, progress, 0 * values)[:-1]
        means, before, change = means + correction, change, largest(correction)
        if change <= noise:
            break
        if change > before / 10:
            horizon = min(100 * horizon, _LONGEST_HORIZON)
    return means


def _is_idle(mdp: MDP) -> Mask:
    """Nothing stands in a terminal state, such as a wall, unless it is a start."""
    return mdp.terminal & (mdp.initial == 0)


def without_end(prepared: PreparedMDP, restart: bool) -> SparseModel:
    """The model in which what ended an episode leads to the start of the next."""
    from scipy.sparse import csr_array

    mdp, model = prepared.mdp, prepared.model
    if not prepared.can_end:
        return model
    moves, n = sparse_matrix(model).copy(), mdp.n_states
    ending = moves[:, [n]].toarray().reshape(mdp.legal.shape)
    is_idle = _is_idle(mdp)[:, None]  # these need only one way out, not one to each start
    if not restart and (ends := (ending > 0) & mdp.legal & ~is_idle).any():
        s, a = divmod(int(ends.argmax()), mdp.n_actions)
        raise ValueError(
            f"In {mdp.describe_state(s)}, {mdp.describe_action(a)} can end the episode, and a gain is that of a "
            "task without end. Pass restart=True for the reward per step of one episode after another."
        )
    check_size(int(np.count_nonzero(ending * ~is_idle)) * mdp.start_states.size, "Restarting from every end")
    shares = np.column_stack([(ending * ~is_idle).ravel(), (ending * is_idle).ravel()])
    targets = np.stack([mdp.initial, np.arange(n) == mdp.start_states[0]])
    moves = moves[:, :n] + csr_array(shares) @ csr_array(targets)
    outcomes: Any = moves.indptr.astype(np.int64), moves.data, moves.indices.astype(np.uint32)
    rounding = 2 * model.rounding + abs(mdp.initial.sum() - 1) + 4 * EPSILON * mdp.start_states.size
    return frozen(model.first_row, *outcomes, model.reward, rounding)
