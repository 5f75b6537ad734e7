"""The shipped settings, by the names that people type."""

from typing import Any

from rl_agents.naming.agent_spec import shipped_for
from rl_agents.naming.agents import find_agent
from rl_agents.naming.environments import find_spec


def shipped_settings(agent: str | type, env_id: str) -> dict[str, Any]:
    """The settings for `agent` on `env_id`, both named as for `train`; empty if we ship none."""
    return shipped_for(find_agent(agent), find_spec(env_id).id)
