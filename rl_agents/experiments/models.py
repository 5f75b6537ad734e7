"""Opening a model file without knowing which agent wrote it. Nothing in the file is ever run."""

import os
from typing import Any

import rl_agents
from rl_agents.experiments.agents import OUR_AGENTS
from rl_agents.experiments.environments import EnvLike, EnvMaker
from rl_agents.saving import MissingCodeError, ModelFileError
from rl_agents.saving.archive import read_data

ModelPath = str | os.PathLike[str]

# The attribute in which `train` notes the environment, the budget and the settings.
ORIGIN = "origin"


def load_model(path: ModelPath, env: Any = None, **options: Any) -> Any:
    """The model in a file that any of our agents, or SB3's DQN, wrote. `options` go to that agent's `load`.

    A model of a user's own class acts as its nearest ancestor among ours would, and cannot learn. One of ours
    that was trained under `VecNormalize` takes raw observations, unless `env` has that wrapper.
    """
    model = _load(path, env, **options)
    model.take_raw_observations()
    return model


def _load(path: ModelPath, env: Any, **options: Any) -> Any:
    data = read_data(path)
    if "format_version" not in data:
        if "exploration_fraction" not in data:
            raise ModelFileError(
                f"{path} was written by SB3 or another library, and only unpickling could open it"
            )
        return rl_agents.DQN.load(path, env, **options)
    lineage = data.get("algorithm")
    if not isinstance(lineage, list) or not all(isinstance(name, str) for name in lineage):
        raise ModelFileError(f"{path} is damaged: it does not name its algorithm")
    known = next((name for name in lineage if name in (*OUR_AGENTS, "OnlineAgent")), None)
    if known is None:
        raise ModelFileError(f"{path} holds an agent that this release does not know: {lineage[:1]}")
    if known == lineage[0]:
        return getattr(rl_agents, known).load(path, env, **options)
    # How an online agent acts does not depend on its target.
    ancestor = getattr(rl_agents, "QLearning" if known == "OnlineAgent" else known)
    stand_in: Any = type(lineage[0], (ancestor,), {"learn": _refuse_to_learn, "update": _refuse_to_learn})
    return stand_in.load(path, env, **options)


def _refuse_to_learn(model: Any, *args: Any, **kwargs: Any) -> None:
    name = type(model).__name__
    raise MissingCodeError(f"Model files hold no code, so to go on learning, open this one with {name}.load")


def env_for(path: ModelPath, env: EnvLike | None, options: dict[str, Any] | None) -> EnvMaker:
    """`env` or, if that is None, the environment that `train` noted in the file."""
    if env is not None:
        return EnvMaker.of(env, options)
    is_ours = "format_version" in read_data(path)
    origin = getattr(load_model(path, verbose=0), ORIGIN, None) if is_ours else None
    match origin:
        # "module:Name-v0" would import a module of the file's choice.
        case {"env": str(name), "env_options": dict(noted)} if ":" not in name:
            try:
                return EnvMaker(name, noted | (options or {}))
            except (ValueError, OSError) as error:
                raise ValueError(f"{path} was trained on {name}. {error} Name the environment.") from error
    raise ValueError(f"{path} does not say where it was trained: name the environment")
