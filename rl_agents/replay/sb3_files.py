"""Opening a DQN file that SB3 wrote."""

import math
from typing import Any

from rl_agents.saving.archive import Archive
from rl_agents.saving.budget import no_larger_than
from rl_agents.saving.mixin import construct, setting_names
from rl_agents.saving.sb3_fields import read_policy_class, read_policy_kwargs, read_setting
from rl_agents.saving.settings import require_code
from rl_agents.saving.zipped import ModelFileError, blaming
from rl_agents.schedules import RunLength


def load(cls: Any, name: str, archive: Archive, custom_objects: dict[str, Any], given: dict[str, Any]) -> Any:
    data = archive.data
    if "exploration_fraction" not in data or "n_quantiles" in str(data.get("policy_class")):
        raise ModelFileError(f"{name} was written neither by this DQN nor by SB3's")
    if given["env"] is None:
        raise ModelFileError(f"SB3 wrote {name} and pickled its spaces: pass `env=` to supply them")
    with blaming(f"{name}, which SB3 wrote, cannot be loaded"):
        settings = _read_settings(data, setting_names(cls), custom_objects) | given
        policy = custom_objects.get("policy_class") or read_policy_class(data, cls.policy_aliases)
        # Predicting needs neither of these.
        needed = [settings[key] for key in settings if key not in ("learning_rate", "replay_buffer_class")]
        require_code([policy, needed])
        with no_larger_than(archive.parameters):
            model = construct(cls, policy, settings)
            model._setup_model()
        # Before 2.4, SB3's optimizer also listed the target network's parameters.
        group = archive.parameters["policy.optimizer"]["param_groups"][0]
        if len(group["params"]) == 2 * (n_online := len(model.policy.optimizer.param_groups[0]["params"])):
            del group["params"][n_online:]
        model.set_parameters(archive.parameters)
        model._set_progress(model._get_progress() | _read_progress(data | custom_objects), resume=False)
    model.learned_behind = None
    return model


def _read_settings(
    data: dict[str, Any], names: tuple[str, ...], custom_objects: dict[str, Any]
) -> dict[str, Any]:
    data = {**data, "stats_window_size": data.get("_stats_window_size", 100)}
    data.pop("exploration_schedule", None)  # SB3 derives it anew from three numbers
    settings = {name: read_setting(name, data[name]) for name in names if name in data}
    settings["policy_kwargs"] = read_policy_kwargs(data, custom_objects)
    # SB3 copies these from its own settings.
    if settings.get("n_steps", 1) > 1 and settings["replay_buffer_class"] is None:
        for key in ("n_steps", "gamma"):
            settings["replay_buffer_kwargs"].pop(key, None)
    return settings | {name: custom_objects[name] for name in names if name in custom_objects}


def _read_progress(data: dict[str, Any]) -> dict[str, Any]:
    return {
        "num_timesteps": data["num_timesteps"],
        "episodes": data["_episode_num"],
        "n_updates": data["_n_updates"],
        "run_length": RunLength(data["_total_timesteps"] or math.inf),
        "replay": [data.get("_n_calls", data["num_timesteps"]), 0, 0],
        "exploration_rate": data["exploration_rate"],
    }
