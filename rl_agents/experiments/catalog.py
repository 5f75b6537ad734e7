"""What there is, as rows: environments, agents, their settings, and the settings that we ship."""

import inspect
from typing import Any

import gymnasium as gym

from rl_agents.naming.environments import find_spec, options_of
from rl_agents.naming.notation import write_value
from rl_agents.naming.spelling import UnknownNameError
from rl_envs import ENV_IDS, MDP

_TOY_TEXT = ("FrozenLake", "FrozenLake8x8", "CliffWalking", "Taxi", "Blackjack")


def tables_about(topic: str | None = None) -> dict[str, list[dict[str, Any]]]:
    """The rows for "environments", "agents", "shipped" or an agent's name; by default, for the first two."""
    topics = {"environments": list_environments, "agents": list_agents, "shipped": list_shipped}
    if topic is None:
        return {"environments": list_environments(), "agents": list_agents()}
    if (name := {"envs": "environments"}.get(topic.lower(), topic.lower())) in topics:
        return {name: topics[name]()}
    try:
        return {"settings": list_settings(topic)}
    except UnknownNameError as error:
        raise UnknownNameError("topic or agent", topic, [*topics, *error.choices]) from None


def list_environments() -> list[dict[str, Any]]:
    """Ours, and those of Gymnasium that have a table."""
    rows = []
    for spec in map(find_spec, ENV_IDS + _TOY_TEXT):
        env = gym.make(spec)
        mdp, time_limit = MDP.from_env(env), env.spec and env.spec.max_episode_steps
        sizes = {"states": mdp.n_states, "actions": mdp.n_actions, "time_limit": time_limit}
        rows.append({"id": spec.id, **sizes, "options": list(options_of(spec))})
    return rows


def list_agents() -> list[dict[str, Any]]:
    from rl_agents.naming.agents import our_agents

    return [
        {
            "agent": cls.__name__,
            "policies": [name.removesuffix("Policy") for name in cls.policy_aliases],
            "about": _first_sentence(cls),
        }
        for cls in our_agents().values()
    ]


def _first_sentence(cls: type) -> str:
    return (inspect.getdoc(cls) or "").partition("\n")[0].partition(". ")[0].rstrip(".")


def list_settings(agent: str | type) -> list[dict[str, Any]]:
    """What `train` and `compare` may set for one agent. A default of None is chosen to suit the rest."""
    from rl_agents.naming.agents import find_agent, settings_of

    cls = find_agent(agent)
    refused = cls.refused_settings() if hasattr(cls, "refused_settings") else []
    defaults = {name: default for name, default in settings_of(cls).items() if name not in refused}
    return [{"setting": name, "default": write_value(default)} for name, default in defaults.items()]


def list_shipped() -> list[dict[str, Any]]:
    from rl_agents.shipped import ATARI, SHIPPED

    return [
        {
            "agent": agent,
            "env": env,
            "settings": [f"{name}={write_value(value)}" for name, value in settings.items()],
        }
        for (agent, env), settings in (SHIPPED | {("DQN", "any Atari game"): ATARI}).items()
    ]
