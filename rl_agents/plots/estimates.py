"""One form for all that can be drawn: arrays, planners' results and agents."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.grading.answers import answers_of, learns_a_distribution, state_batches
from rl_agents.grading.observed import ObservedMDP
from rl_agents.planning import AverageSolution, Evaluation, Iteration, Solution
from rl_agents.planning.arguments import checked_policy
from rl_envs import MDP

_Planned = AverageSolution | Evaluation | Iteration


class Estimate(NamedTuple):
    """Copies, by state. `Q` is NaN for illegal actions, and `choice[s, a]` is 1 for the likeliest actions."""

    V: np.ndarray
    Q: np.ndarray | None = None
    choice: np.ndarray | None = None

    def action_values(self) -> np.ndarray:
        if self.Q is None:
            raise ValueError(
                "This picture needs action values: pass Q[state, action], a planner's result or an agent with Q."
            )
        return self.Q

    def best(self) -> np.ndarray:
        """The mask of the chosen actions, or else the greedy ones; empty where several actions all tie."""
        best = greedy_actions(self.action_values()) if self.choice is None else self.choice == 1
        return best & ~(best.all(axis=1, keepdims=True) & (best.shape[1] > 1))


def estimate_of(observed: ObservedMDP, values: Any, policy: Any = None) -> Estimate:
    estimate = _read(observed, values)
    if estimate.V.shape != (observed.mdp.n_states,):
        raise ValueError(f"These values are for {len(estimate.V)} states, not {observed.mdp.n_states}.")
    if policy is None:
        return estimate
    return estimate._replace(choice=_choice(observed.mdp, answers_of(policy, observed, True).policy))


def chosen_actions(observed: ObservedMDP, policy: Any) -> np.ndarray:
    """The mask of the likeliest or best actions, from a policy or from anything that holds one."""
    holds_one = isinstance(policy, _Planned) or hasattr(policy, "predict") or np.ndim(policy) == 2
    choice = (estimate_of(observed, policy) if holds_one else estimate_of(observed, None, policy)).choice
    if choice is None:
        raise ValueError(
            "This result holds no policy: pass the policy, or the result's Q for the greedy one."
        )
    return choice == 1


def values_by_row(observed: ObservedMDP, history: Any) -> np.ndarray:
    """The V of each item of `history`."""
    S = observed.mdp.n_states
    if isinstance(history, np.ndarray) and history.dtype.kind == "f" and history.shape[1:] == (S,):
        return history
    return np.reshape([estimate_of(observed, values).V for values in history], (-1, S))


def _read(observed: ObservedMDP, source: Any) -> Estimate:
    mdp = observed.mdp
    if isinstance(source, Estimate):
        return source
    if source is None:
        return Estimate(np.full(mdp.n_states, np.nan))
    if isinstance(source, _Planned):
        return _of_planner(mdp, source)
    if hasattr(source, "predict"):
        return _ask(observed, source)
    array = np.asarray(source)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"Values are an array, a planner's result or an agent, not {type(source).__name__}.")
    if array.shape[:1] == (mdp.n_observations,) != (mdp.n_states,):
        array = array[mdp.observation]
    if array.shape not in ((mdp.n_states,), mdp.legal.shape):
        raise ValueError(
            f"V has shape ({mdp.n_states},) here and Q has {mdp.legal.shape}; got {array.shape}."
        )
    if array.ndim == 2:
        return _of_actions(mdp, array)
    are_whole = isinstance(source, np.ndarray) and array.dtype.kind in "iu"
    if are_whole and 0 <= array.min() < array.max() < mdp.n_actions:
        raise TypeError("These whole numbers look like actions. Give them as policy=, or values as floats.")
    return Estimate(array.astype(float))


def _of_planner(mdp: MDP, result: _Planned) -> Estimate:
    V = result.bias if isinstance(result, AverageSolution) else result.V
    if len(V) != mdp.n_states:
        return Estimate(V)
    values, policy = result.Q, getattr(result, "policy", None)
    _, Q, greedy = _of_actions(mdp, values)
    if isinstance(result, Iteration) and policy is not None and np.array_equal(policy, values.argmax(axis=1)):
        return Estimate(V, Q, greedy)  # or the first of tied actions would look like a decision
    if isinstance(result, Solution) and result.converged:
        return Estimate(V, Q, result.optimal_actions.astype(float))
    if isinstance(result, AverageSolution):
        return Estimate(V, Q, 1.0 * (values.max(axis=1, keepdims=True) - result.error_bound <= values))
    return Estimate(V, Q, None if policy is None else _choice(mdp, policy))


def _ask(observed: ObservedMDP, model: Any) -> Estimate:
    mdp, answers = observed.mdp, answers_of(model, observed, deterministic=True)
    Q = None
    if not answers.evaluates and (hasattr(model, "action_values") or hasattr(model, "q_net")):
        batches = map(observed.observations, state_batches(model, observed))
        greedy = _of_actions(mdp, np.concatenate([action_values_of(model, batch) for batch in batches]))
        if not learns_a_distribution(model):  # an actor need not follow its critic
            return greedy
        Q = greedy.Q
    V = np.full(mdp.n_states, np.nan) if answers.values is None else answers.values
    return Estimate(V, Q, _choice(mdp, answers.policy))


def acts_by_values(model: Any) -> bool:
    has_values = hasattr(model, "action_values") or hasattr(model, "q_net")
    return has_values and not (getattr(model, "evaluates_policy", False) or learns_a_distribution(model))


def action_values_of(model: Any, observations: Any) -> np.ndarray:
    if hasattr(model, "action_values"):
        return model.action_values(observations)
    return model.q_net(model.policy.obs_to_tensor(observations)[0]).numpy(force=True)


def _of_actions(mdp: MDP, Q: np.ndarray) -> Estimate:
    Q = np.where(mdp.legal, Q, np.float64(np.nan))
    return Estimate(np.fmax.reduce(Q, axis=1), Q, greedy_actions(Q).astype(float))


def greedy_actions(Q: np.ndarray) -> np.ndarray:
    V = np.fmax.reduce(Q, axis=1)[:, None]
    return V * (1 - 1e-9 * np.sign(V)) <= Q


def _choice(mdp: MDP, policy: np.ndarray) -> np.ndarray:
    policy = checked_policy(mdp, policy, allow_illegal=True)
    if policy.ndim == 1:
        return (policy[:, None] == np.arange(mdp.n_actions)).astype(float)
    return policy / policy.max(axis=1, keepdims=True)
