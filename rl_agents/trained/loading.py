"""Opening a model file without knowing which agent wrote it. Nothing in the file is ever run."""

import contextlib
import os
from typing import Any

import gymnasium as gym

import rl_agents
from rl_agents.naming.agents import exported_agent
from rl_agents.naming.environments import EnvLike, EnvMaker, time_limit_of
from rl_agents.naming.fingerprint import fingerprint
from rl_agents.rollout.sb3_files import algorithm_of
from rl_agents.saving import MissingCodeError, ModelFileError
from rl_agents.saving.archive import read_data
from rl_agents.saving.wrappers import wrappers_of
from rl_agents.trained import sb3_files
from rl_agents.training.agent import Agent
from rl_envs import MDP, NoTableError

ModelPath = str | os.PathLike[str]

# The attribute in which `train` notes the environment, the budget and the settings.
ORIGIN = "origin"


def load_model(path: ModelPath, env: Any = None, **options: Any) -> Any:
    """The model in a file that any of our agents, or SB3's DQN, PPO or A2C, wrote. `options` go to that agent's `load`.

    A model of a user's own class acts as its nearest ancestor among ours would. Neither it nor SB3's PPO or A2C
    can learn. One of ours that was trained under `VecNormalize` takes raw observations, unless `env` has that wrapper.
    """
    data = read_data(path)
    if "format_version" not in data and (algorithm := algorithm_of(data)):
        return sb3_files.load_policy(_unable_to_learn(algorithm.__name__, algorithm), path, env, **options)
    model = _class_of(path, data).load(path, env, **options)
    model.take_raw_observations()
    return model


def _class_of(path: ModelPath, data: dict[str, Any]) -> Any:
    if "format_version" not in data:
        if "exploration_fraction" not in data:
            raise ModelFileError(
                f"{path} is not a file of our agents or of SB3's DQN, PPO or A2C, and only unpickling could open it"
            )
        return rl_agents.DQN
    lineage = data.get("algorithm")
    if not isinstance(lineage, list) or not all(isinstance(name, str) for name in lineage):
        raise ModelFileError(f"{path} is damaged: it does not name its algorithm")
    known = next(filter(None, map(exported_agent, lineage)), None)
    if known is None:
        raise ModelFileError(f"{path} holds an agent that this release does not know: {lineage[:1]}")
    if known.__name__ == lineage[0]:
        return known
    # How an online agent acts does not depend on its target.
    return _unable_to_learn(lineage[0], rl_agents.QLearning if known is rl_agents.OnlineAgent else known)


def _unable_to_learn(name: str, ancestor: type) -> type:
    return type(name, (ancestor,), {"learn": _refuse_to_learn, "update": _refuse_to_learn})


def _refuse_to_learn(model: Any, *args: Any, **kwargs: Any) -> None:
    name = type(model).__name__
    raise MissingCodeError(f"Model files hold no code, so to go on learning, open this one with {name}.load")


def check_wrappers(path: ModelPath, model: Any, env: Any) -> str | None:
    """Refuse a model that learned behind a wrapper that `env` lacks, or give the reason if it may have."""
    if (noted := getattr(model, "learned_behind", None)) is None:
        # Release 0.2.0 noted no wrappers, but kept a position only on a bare table.
        is_old = (
            isinstance(model, Agent) and model.num_timesteps and "format_version" in (data := read_data(path))
        )
        if is_old and not hasattr(model, ORIGIN) and "position" not in data["progress"]:
            return "This holds only if the model learned behind no wrapper, which its file does not say."
        return None
    for name in sorted(noted.keys() - wrappers_of(env).keys() - {"VecNormalize"}):
        if noted[name] in (["observations"], ["actions"]):
            raise ValueError(
                f"{path} learned behind {name}, which changes its {noted[name][0]}. "
                "In Python, give an environment that has this wrapper."
            )
        if noted[name] != ["rewards"]:
            return f"This holds only if {name}, behind which the model learned, changes no observation or action."
    return None


def learned_natively(*models: Any) -> bool:
    """Whether these models of an Atari game, or those in these files, all learned on `NativeAtari`."""
    noted = []
    for model in models:
        if isinstance(model, str | os.PathLike):
            with contextlib.suppress(ValueError, OSError):  # loading it will tell
                noted.append(read_data(model).get("wrappers"))
        else:
            env = getattr(model, "env", None)
            noted.append(getattr(model, "learned_behind", None if env is None else wrappers_of(env)))
    return all(isinstance(wrappers, dict) and wrappers.keys() <= {"VecNormalize"} for wrappers in noted)


def table_digest(env: gym.Env) -> str | None:
    """A name does not pin a table down: its file may be edited, and an instance may have any options."""
    try:
        mdp = MDP.from_env(env.unwrapped)
    except NoTableError:
        return None
    return fingerprint(
        [mdp.offsets, mdp.probability, mdp.next_state, mdp.reward, mdp.terminated, mdp.initial]
    )


def making_digest(env: gym.Env) -> str:
    """What else an instance may have been made with: a time limit and, where no table shows them, options."""
    spec = env.unwrapped.spec
    options = {} if spec is None or table_digest(env) else spec.kwargs | {"render_mode": None}
    return fingerprint([time_limit_of(env), options])


def differs_from(origin: dict[str, Any], env: gym.Env) -> str | None:
    if origin.get("table") not in (None, table_digest(env)):
        return "on another table"
    return "with other options" if origin.get("making") and origin["making"] != making_digest(env) else None


def env_for(path: ModelPath, env: EnvLike | None, options: dict[str, Any] | None) -> EnvMaker:
    """`env` or, if that is None, the environment that `train` noted in the file."""
    if env is not None:
        return EnvMaker.of(env, options)
    model: Any = load_model(path, verbose=0) if "format_version" in read_data(path) else None
    origin: Any = getattr(model, ORIGIN, None)
    match origin:
        # "module:Name-v0" would import a module of the file's choice.
        case {"env": str(name), "env_options": dict(noted)} if ":" not in name:
            if name == "RLCourse/Bandit-v0" and noted.get("redraw"):  # the run's seed drew its means
                noted = noted | {"redraw": False, "means_seed": model.seed}
            try:
                maker = EnvMaker(name, noted | (options or {}))
            except (ValueError, OSError) as error:
                raise ValueError(f"{path} was trained on {name}. {error} Name the environment.") from error
            if not options and (difference := differs_from(origin, maker.make())):
                raise ValueError(f"{path} was trained {difference} than {name} has now: name the environment")
            return maker
    raise ValueError(f"{path} does not say where it was trained: name the environment")
