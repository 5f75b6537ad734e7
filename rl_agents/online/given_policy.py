"""A policy that an agent is given, to evaluate or to follow."""

from typing import Any, NamedTuple

import numpy as np

from rl_agents.acting.legal import count_legal, random_action
from rl_agents.acting.softmax import sample
from rl_agents.approximators.policy import MAX_WEIGHTS
from rl_agents.compiling import Hook, jitable_methods
from rl_agents.saving.settings import require_code
from rl_agents.stepping.encoding import Interface
from rl_agents.stepping.spaces import as_batch, unstack
from rl_agents.stepping.world import View
from rl_envs import MDP


@jitable_methods
class GivenPolicy(NamedTuple):
    """Follows a policy, while the approximator's one output learns the state values of that one or of another."""

    table: np.ndarray  # probabilities by observation; without rows, the policy is uniform or `ask`ed
    target_table: np.ndarray  # the same, of the policy that is evaluated
    asked: np.ndarray  # for each environment, the action that `ask` wrote; empty when there is nobody to ask
    ask: Hook
    n_actions: int

    def options(self, approximator: Any, x: Any, legal: np.ndarray, slot: int) -> np.ndarray:
        return approximator.values(x)

    def act(self, approximator: Any, view: View, row: int, clock: np.ndarray, u: float) -> int:
        if len(self.table):
            return sample(self.table[view.number[row]], u)
        if len(self.asked):
            if row == 0:
                self.ask.call()
            return self.asked[row]
        return random_action(view.legal[row], self.n_actions, u)

    def probabilities(self, q: np.ndarray, clock: np.ndarray) -> np.ndarray:
        return q[:0]  # rules for state values cannot ask for them

    def chance(self, approximator: Any, view: View, row: int, a: int, clock: np.ndarray) -> float:
        return self.chance_in(self.table, view.number[row], view.legal[row], a)

    def target_chance(self, observation: int, legal: np.ndarray, a: int, b: float) -> float:
        return self.chance_in(self.target_table, observation, legal, a)

    def chance_in(self, table: np.ndarray, observation: int, legal: np.ndarray, a: int) -> float:
        if len(table):
            return table[observation, a]
        return 1.0 if len(self.asked) else 1 / count_legal(legal, self.n_actions)

    def output(self, action: int) -> int:
        return 0


@jitable_methods
class Following(NamedTuple):
    """Follows a policy, while the approximator learns the action values of the agent's `own`."""

    table: np.ndarray  # probabilities by observation
    own: Any  # a Behaviour

    def options(self, approximator: Any, x: Any, legal: np.ndarray, slot: int) -> np.ndarray:
        return self.own.options(approximator, x, legal, slot)

    def act(self, approximator: Any, view: View, row: int, clock: np.ndarray, u: float) -> int:
        a = sample(self.table[view.number[row]], u)
        if view.legal.shape[1] and not view.legal[row, a]:
            raise ValueError("behaviour_policy has taken an action that the environment's mask forbids")
        return a

    def probabilities(self, q: np.ndarray, clock: np.ndarray) -> np.ndarray:
        return self.own.probabilities(q, clock)

    def chance(self, approximator: Any, view: View, row: int, a: int, clock: np.ndarray) -> float:
        return self.table[view.number[row], a]

    def output(self, action: int) -> int:
        return action

    def target_chance(self, observation: int, legal: np.ndarray, a: int, b: float) -> float:
        return np.nan  # it goes by the values: see `OnlineLearner.own_chance`


def entries_of(policy: Any) -> Any:
    return getattr(policy, "policy", policy)  # a planner's result is welcome too


def refuse_any(wrong: np.ndarray, complaint: str) -> None:
    """`wrong` is by observation and action."""
    if wrong.any():
        raise ValueError(complaint.format("action {1} at observation {0}".format(*np.argwhere(wrong)[0])))


def is_asked(policy: Any) -> bool:
    """Whether it is a model or a function, whose entries cannot be watched for edits."""
    return hasattr(policy, "predict") or callable(policy)


def is_asked_each_step(policy: Any, interface: Interface) -> bool:
    """Whether `policy` is a model with too many possible observations to ask it about all at once."""
    observations = interface.observations
    return hasattr(policy, "predict") and (
        observations is None or observations.n * interface.n_actions > MAX_WEIGHTS
    )


def ask(model: Any, observations: Any, interface: Interface) -> np.ndarray:
    """The numbers of the model's greedy actions."""
    actions, _ = model.predict(observations, deterministic=True)
    return interface.actions.encode_batch(as_batch(interface.actions.space, actions)[0])


def policy_table(name: str, policy: Any, interface: Interface) -> np.ndarray:
    """Probabilities by observation and action, from actions, probabilities, a function that gives those, or a model."""
    require_code(policy)
    observations, actions = interface.observations, interface.actions
    if observations is None:
        raise ValueError(
            "Observations that cannot be listed need a model with `predict` as target_policy, not a table or a function"
            if name == "target_policy"
            else f"{name} needs observations that can be listed. To act at random on any, give epsilon=1"
        )
    if is_asked(policy):
        everything = observations.batch(np.arange(observations.n))
        if hasattr(policy, "predict"):
            return _one_hot(ask(policy, everything, interface), actions.n)
        policy = [*map(policy, unstack(observations.space, everything))]
    try:
        given = np.asarray(entries_of(policy))
    except ValueError:
        raise ValueError(f"{name}'s rows must all have the same length") from None
    if isinstance(mdp := getattr(policy, "mdp", None), MDP) and given.shape[:1] == (mdp.n_states,):
        given = _by_observation(name, given, mdp)
    if given.shape[: len(observations.sizes)] == (*observations.sizes,):  # an axis for each component
        given = given.reshape(observations.n, *given.shape[len(observations.sizes) :])
    if given.dtype.kind in "biuf" and given.shape == (observations.n, actions.n):
        wrong = ~((given >= 0).all(axis=1) & (abs(given.sum(axis=1, dtype=float) - 1) < 1e-6))
        if wrong.any():
            row = wrong.argmax()
            raise ValueError(f"{name}'s row {row}, {given[row].tolist()}, is no probability distribution")
        return np.array(given, float, order="C")
    if given.shape == (observations.n, *actions.space.shape):
        try:
            return _one_hot(actions.encode_batch(given), actions.n)
        except ValueError as error:
            raise ValueError(f"{name} holds something that is no action: {error}") from None
    raise ValueError(
        f"{name} must be {observations.n} actions, {observations.n} x {actions.n} probabilities, "
        f"a function or a model with `predict`, but it has the shape {given.shape}"
    )


def _by_observation(name: str, by_state: np.ndarray, mdp: MDP) -> np.ndarray:
    """A planner's policy, as an agent can follow it. What it does in terminal states does not matter."""
    states, policy = (
        np.flatnonzero(~mdp.terminal),
        np.resize(by_state, (mdp.n_observations, *by_state.shape[1:])),
    )
    policy[mdp.observation] = by_state
    policy[mdp.observation[states]] = by_state[states]
    if not np.array_equal(policy[mdp.observation[states]], by_state[states]):
        raise ValueError(f"{name} acts differently in states that look the same to an agent")
    return policy


def _one_hot(actions: np.ndarray, n_actions: int) -> np.ndarray:
    return (actions[:, None] == np.arange(n_actions)).astype(float)
