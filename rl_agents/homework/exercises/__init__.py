"""The exercises: what each asks of the student, and the function that examines the answer."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rl_agents.homework.calling import Caller
from rl_agents.homework.exercises import bellman, formulas, prediction
from rl_agents.homework.exercises.control import examine_control
from rl_agents.homework.exercises.learning import LearningTask
from rl_agents.homework.report import Report
from rl_agents.naming.spelling import find_name
from rl_envs.checks import of_type


class Exercise(NamedTuple):
    name: str
    parameters: str
    # The docstring of the student's stub.
    task: str
    examine: Callable[[Caller, random.Random], Report]
    attempts: int = 1


_TABLE = """
P[s][a] lists the outcomes (probability, next state, reward, terminated). A next state may be listed twice.
Nothing follows a terminated outcome, whatever P lists for its next state. V must be right to within 0.01."""
_LOOP = """
Start from zeros, and play exactly `episodes` episodes. An episode is over when it is terminated or truncated."""
_FLAGS = """
After a terminated step the target is just r. After one that is only truncated, s' still counts."""
_GIVEN_POLICY = """
Draw each action with the chances policy[s]."""
_EPSILON_GREEDY = """
With chance epsilon draw uniformly from all actions, and else take one with the highest Q."""


def _control(name: str, future: str) -> Exercise:
    task = f"Return Q [S, A]. After each step, Q(s, a) += alpha * (r + gamma * {future} - Q(s, a))."
    parameters = "env, episodes, alpha, gamma, epsilon"
    return Exercise(name, parameters, task + _LOOP + _FLAGS + _EPSILON_GREEDY, partial(examine_control, name))


_ALL = [
    Exercise(
        "policy_evaluation",
        "P, policy, gamma",
        "Return V [S] of the policy that takes action a in state s with the chance policy[s, a]." + _TABLE,
        bellman.examine_policy_evaluation,
    ),
    Exercise(
        "value_iteration", "P, gamma", "Return the optimal V [S]." + _TABLE, bellman.examine_value_iteration
    ),
    Exercise(
        "policy_iteration",
        "P, gamma",
        "Return (V, policy): the optimal V [S], and a best action for each state." + _TABLE,
        bellman.examine_policy_iteration,
    ),
    Exercise(
        "monte_carlo",
        "env, policy, episodes, alpha, gamma",
        "Return V [S]. After each episode, V(s) += alpha * (G - V(s)), with the return G of the first visit to s."
        + _LOOP
        + _GIVEN_POLICY,
        prediction.examine_monte_carlo,
    ),
    Exercise(
        "td",
        "env, policy, episodes, alpha, gamma",
        "Return V [S]. After each step, V(s) += alpha * (r + gamma * V(s') - V(s))."
        + _LOOP
        + _FLAGS
        + _GIVEN_POLICY,
        prediction.examine_td,
    ),
    Exercise(
        "td_lambda",
        "env, policy, episodes, alpha, gamma, lam",
        "Return V [S]. After each step, with delta = r + gamma * V(s') - V(s):\n"
        "e(s) += 1, then V += alpha * delta * e, then e *= gamma * lam. Each episode starts with e = 0."
        + _LOOP
        + _FLAGS
        + _GIVEN_POLICY,
        prediction.examine_td_lambda,
    ),
    _control("sarsa", "Q(s', a')"),
    _control("expected_sarsa", "sum pi(a' | s') Q(s', a')"),
    _control("q_learning", "max Q(s', .)"),
    Exercise(
        "semi_gradient_step",
        "w, x, reward, x_next, terminated, alpha, gamma",
        "Return the weights after one semi-gradient TD(0) step, where a state with the features x is worth w @ x.",
        formulas.examine_semi_gradient_step,
    ),
    Exercise(
        "reinforce_gradient",
        "theta, states, actions, rewards, gamma",
        "Return the sum over t of gamma**t * G_t * grad log pi(actions[t] | states[t]), shaped like theta [S, A].\n"
        "pi(. | s) is the softmax of theta[s], and G_t = rewards[t] + gamma * rewards[t + 1] + ...",
        formulas.examine_reinforce_gradient,
    ),
    Exercise(
        "dqn_targets",
        "rewards, q_next_online, q_next_target, terminated, truncated, gamma",
        "Return DQN's targets [B] for a batch. The two q arrays [B, A] are the networks' values of the next states.\n"
        "The flags are boolean arrays [B]. You may not need every argument.",
        formulas.examine_dqn_targets,
    ),
    Exercise(
        "learning",
        "env, steps, gamma",
        "Learn by any method, with at most `steps` calls of env.step. The last of them is truncated.\n"
        "Return a policy: an action for each state, or Q [S, A].",
        LearningTask(),
        attempts=3,  # with a constant α, one late slip can leave a good learner's policy in a loop
    ),
]
EXERCISES = {exercise.name: exercise for exercise in _ALL}
LEARNING_OPTIONS = "env", "env_options", "steps", "gamma", "target"


def find_exercise(name: str, **options: Any) -> Exercise:
    exercise = EXERCISES[
        find_name("exercise", of_type("exercise", name, str, "an exercise's name"), EXERCISES)
    ]
    if not options:
        return exercise
    if exercise.name != "learning":
        raise ValueError(
            f"{exercise.name} has no option {next(iter(options))!r}. Only the learning task has options."
        )
    options = {find_name("option", option, LEARNING_OPTIONS): value for option, value in options.items()}
    return exercise._replace(examine=LearningTask(**options))
