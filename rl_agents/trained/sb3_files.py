"""Opening a file of SB3's PPO or A2C without unpickling, well enough to act."""

from typing import Any

from gymnasium import spaces

from rl_agents.saving import ModelFileError
from rl_agents.saving.archive import read_archive
from rl_agents.saving.budget import no_larger_than
from rl_agents.saving.sb3_fields import check_spaces, read_policy_class, read_policy_kwargs
from rl_agents.saving.settings import MissingCode
from rl_agents.saving.zipped import blaming
from rl_envs.checks import number, whole_number


def load_policy(cls: Any, path: Any, env: Any, **options: Any) -> Any:
    """A `cls` with the file's policy, γ and count of steps. Its other settings are not the file's."""
    if env is None:
        raise ModelFileError(f"SB3 wrote {path} and pickled its spaces: pass `env=` to supply them")
    archive = read_archive(path)
    with blaming(f"{path}, which SB3 wrote, cannot be loaded"):
        data = archive.data
        policy, stored = read_policy_class(data, cls.policy_aliases), read_policy_kwargs(data, {})
        policy_kwargs = {name: value for name, value in stored.items() if not name.startswith("optimizer_")}
        for part in policy, *policy_kwargs.values():
            if isinstance(part, MissingCode):
                raise ValueError(f"its {part.key} is {part}, which only unpickling could rebuild")
        settings = {"gamma": number("gamma", data["gamma"], 0, 1), "use_sde": data["use_sde"]}
        with no_larger_than(archive.parameters):
            model = cls(policy, env, policy_kwargs=policy_kwargs, **settings | options)
        check_spaces(data, model)
        # SB3 keeps this only under VecNormalize, which leaves finite observations alone.
        if data["_last_original_obs"] is not None and model.get_vec_normalize_env() is None:
            if isinstance(model.observation_space, spaces.Box | spaces.Dict):
                raise ValueError(
                    "it learned under VecNormalize, whose statistics are in a pickle of their own"
                )
            model.learned_behind = {"VecNormalize": ["rewards"]}
        model.policy.load_state_dict(archive.parameters["policy"])
        model.num_timesteps = whole_number("num_timesteps", data["num_timesteps"], low=0)
    return model
