"""The rules of agents that supply only a `target`: how that target reaches the values. Each returns δ."""

from rl_agents.approximators.approximator import Approximator, StateValues
from rl_agents.approximators.traces import Traces
from rl_agents.online.inputs import Choice
from rl_agents.online.loop import OnlineLearner
from rl_agents.online.window import Window


def one_step(Q: Approximator, s: int, a: int, target: float, alpha: float) -> float:
    """Q(s, a) ← Q(s, a) + α [target - Q(s, a)]"""
    return Q.move_toward(s, a, target, alpha)


def one_step_of_states(V: StateValues, s: int, target: float, alpha: float) -> float:
    """V(s) ← V(s) + α [target - V(s)]"""
    return V.move_toward(s, target, alpha)


def one_step_off_policy(V: StateValues, s: int, target: float, alpha: float, pi: float, b: float) -> float:
    """V(s) ← V(s) + α ρ [target - V(s)],  ρ = π(a | s) / b(a | s)"""
    return V.move_toward(s, target, alpha * pi / b)


def n_step(
    learner: OnlineLearner,
    memory: Window,
    env: int,
    origin: Choice,
    r: float,
    gamma: float,
    successor: Choice,
    done: bool,
) -> float:
    """The step of n steps ago moves towards the rewards since then, plus the target's bootstrap."""
    if learner.leaves_target_policy(origin):
        memory.flush(learner, env, learner.gamma, origin)
    memory.append(env, origin, r)
    return (
        memory.flush(learner, env, gamma, successor)
        if done
        else memory.back_up_oldest(learner, env, successor)
    )


def with_traces(
    learner: OnlineLearner, memory: Traces, env: int, origin: Choice, target: float, done: bool, lam: float
) -> float:
    """The same δ moves every recently visited value, in proportion to its eligibility trace."""
    if learner.leaves_target_policy(origin):  # Watkins's cut
        memory.clear(env)
    rate = learner.alpha.schedule.at(learner.clock)
    delta = memory.learn(
        learner.function, env, origin.x, origin.action, target, rate, learner.alpha, learner.gamma * lam
    )
    if done:
        memory.clear(env)
    return delta
