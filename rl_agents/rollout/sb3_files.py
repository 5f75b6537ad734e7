"""Opening a PPO or A2C file that SB3 wrote."""

import math
from typing import Any

import stable_baselines3

from rl_agents.saving.archive import Archive
from rl_agents.saving.budget import no_larger_than
from rl_agents.saving.mixin import construct, setting_names
from rl_agents.saving.sb3_fields import check_spaces, read_policy_class, read_policy_kwargs, read_setting
from rl_agents.saving.settings import require_code
from rl_agents.saving.zipped import ModelFileError, blaming
from rl_agents.schedules import RunLength
from rl_envs.checks import whole_number


def algorithm_of(data: dict[str, Any]) -> Any:
    """SB3's PPO or A2C, if one of them wrote `data`."""
    if "gae_lambda" not in data or "cg_max_steps" in data:  # the second is TRPO's
        return None
    return stable_baselines3.PPO if "clip_range" in data else stable_baselines3.A2C


def _rms_prop_settings(policy_kwargs: dict[str, Any]) -> dict[str, Any]:
    """A2C keeps these only among its policy_kwargs."""
    settings = {"use_rms_prop": "optimizer_class" in policy_kwargs}
    options = policy_kwargs.get("optimizer_kwargs")
    if settings["use_rms_prop"] and isinstance(options, dict) and "eps" in options:
        settings["rms_prop_eps"] = options["eps"]
    return settings


def load(
    cls: Any, theirs: Any, name: str, archive: Archive, custom_objects: dict[str, Any], given: dict[str, Any]
) -> Any:
    data = archive.data | {"stats_window_size": archive.data.get("_stats_window_size", 100)}
    if algorithm_of(data) is not theirs:
        raise ModelFileError(
            f"{name} was written neither by this {cls.__name__} nor by SB3's {theirs.__name__}"
        )
    if "maskable" in str(data.get("policy_class")).lower():
        raise ModelFileError(
            f"MaskablePPO wrote {name}: make a PPO with the same network and give the file to its set_parameters"
        )
    if given["env"] is None:
        raise ModelFileError(f"SB3 wrote {name} and pickled its spaces: pass `env=` to supply them")
    with blaming(f"{name}, which SB3 wrote, cannot be loaded"):
        stored = {key: read_setting(key, data[key]) for key in setting_names(cls) if key in data}
        stored["policy_kwargs"] = read_policy_kwargs(data, custom_objects)
        stored |= _rms_prop_settings(stored["policy_kwargs"]) | custom_objects
        settings = {key: stored[key] for key in setting_names(cls) if key in stored} | given
        policy = stored.get("policy_class") or read_policy_class(data, theirs.policy_aliases)
        require_code([policy, settings["policy_kwargs"]])
        with no_larger_than(archive.parameters):
            model = construct(cls, policy, settings)
            check_spaces(data, model, but_for=custom_objects)
            model._setup_model()
        model.set_parameters(archive.parameters)
        if model.use_sde:
            model.policy.reset_noise()  # it was drawn with the untrained spread
        data |= custom_objects
        model.num_timesteps = data["num_timesteps"]
        model._n_updates = whole_number("n_updates", data["_n_updates"], low=0)
        model._run_length = RunLength(max(1.0, data["_total_timesteps"] or math.inf))
    return model
