"""Optuna search spaces. γ and the network's shape are left alone: one is the problem's, the other is shipped."""

from typing import Any

import optuna

from rl_agents import DQN, REINFORCE, TD, ActorCritic, DynaQ, SampleAverage
from rl_agents.rollout.agent import RolloutAgent
from rl_agents.schedules import Linear, PerVisit

_RATES = {"TabularPolicy": (1e-4, 1.0), "LinearPolicy": (1e-4, 0.1)}
_NETWORK_RATES = 1e-5, 1e-2


def require_space(agent: type) -> None:
    if issubclass(agent, SampleAverage):
        raise ValueError("The Zoo has no search space for bandit agents: try their settings with compare")
    if issubclass(agent, TD):
        raise ValueError(
            f"The Zoo searches for the best return, and {agent.__name__} does not change the policy that earns it"
        )


def sample(agent: type, settings: dict[str, Any], trial: optuna.Trial, *_: Any) -> dict[str, Any]:
    """Settings for one trial, to be laid over `settings`."""
    policy, learns_values = settings["policy"], not issubclass(agent, RolloutAgent | DQN)
    if policy == "TabularPolicy" and learns_values:
        trial.suggest_float("omega", 0.3, 1.0)
    else:
        trial.suggest_float("learning_rate", *_RATES.get(policy, _NETWORK_RATES), log=True)
    if issubclass(agent, DQN):
        _suggest_replay(trial)
    elif not learns_values:
        _suggest_gradient(agent, policy, trial)
    else:
        _suggest_online(agent, settings, trial)
    return convert(trial.params)


def _suggest_online(agent: Any, settings: dict[str, Any], trial: optuna.Trial) -> None:
    if settings.get("beta") is None:
        trial.suggest_float("final_epsilon", 0.0, 0.3)
        trial.suggest_float("epsilon_fraction", 0.01, 1.0, log=True)
    if issubclass(agent, DynaQ):
        trial.suggest_int("planning_steps", 1, 50, log=True)
    if agent.can_keep_traces() and settings.get("n_steps", 1) == 1:
        trial.suggest_float("lam", 0.0, 0.95)


def _suggest_gradient(agent: type, policy: Any, trial: optuna.Trial) -> None:
    trial.suggest_float("ent_coef", 1e-6, 0.1, log=True)
    # With plain gradient steps, this is the ratio of the critic's learning rate to the actor's.
    trial.suggest_float("vf_coef", 0.1, 100.0 if policy in _RATES else 1.0, log=True)
    if issubclass(agent, ActorCritic):
        trial.suggest_categorical("n_steps", [4, 8, 16, 32, 64, 128])
        trial.suggest_float("gae_lambda", 0.5, 1.0)
    elif issubclass(agent, REINFORCE):
        trial.suggest_categorical("discount_gradient", [False, True])


def _suggest_replay(trial: optuna.Trial) -> None:
    trial.suggest_categorical("batch_size", [32, 64, 128, 256])
    trial.suggest_int("target_update_interval", 10, 10_000, log=True)
    trial.suggest_float("exploration_fraction", 0.01, 0.5)
    trial.suggest_float("exploration_final_eps", 0.0, 0.2)
    trial.suggest_int("n_steps", 1, 5)
    for option in "double_q", "dueling", "prioritized_replay":
        trial.suggest_categorical(option, [False, True])


def convert(params: dict[str, Any]) -> dict[str, Any]:
    """A trial's parameters as the agent's keywords."""
    settings = dict(params)
    if "omega" in settings:
        settings["learning_rate"] = PerVisit(settings.pop("omega"))
    if "final_epsilon" in settings:
        settings["epsilon"] = Linear(
            1.0, settings.pop("final_epsilon"), fraction=settings.pop("epsilon_fraction")
        )
    if "exploration_fraction" in settings:
        settings["exploration_schedule"] = None  # a shipped one would take the place of the numbers
    return settings
