"""Opening a DQN file that SB3 wrote, without unpickling.

SB3 pickles what is not JSON, but writes the object's own fields beside the pickle, as JSON or as text.
"""

import base64
import math
import pickletools
import re
from typing import Any

from stable_baselines3.common.utils import LinearSchedule

from rl_agents.saving.archive import Archive
from rl_agents.saving.budget import no_larger_than
from rl_agents.saving.mixin import setting_names
from rl_agents.saving.settings import MissingCode, require_code, stock_class
from rl_agents.saving.zipped import ModelFileError, blaming
from rl_agents.schedules import RunLength

_PICKLE = ":serialized:"
_POLICIES = {"DQNPolicy": "MlpPolicy", "CnnPolicy": "CnnPolicy", "MultiInputPolicy": "MultiInputPolicy"}


def load(cls: Any, name: str, archive: Archive, custom_objects: dict[str, Any], given: dict[str, Any]) -> Any:
    data = archive.data
    if "exploration_fraction" not in data or "n_quantiles" in str(data.get("policy_class")):
        raise ModelFileError(f"{name} was written neither by this DQN nor by SB3's")
    if given["env"] is None:
        raise ModelFileError(f"SB3 wrote {name} and pickled its spaces: pass `env=` to supply them")
    with blaming(f"{name}, which SB3 wrote, cannot be loaded"):
        settings = _read_settings(data, setting_names(cls), custom_objects) | given
        # Predicting needs neither of these.
        require_code(
            [settings[key] for key in settings if key not in ("learning_rate", "replay_buffer_class")]
        )
        with no_larger_than(archive.parameters):
            model = cls(**settings)
        model.set_parameters(archive.parameters)
        model._set_progress(model._get_progress() | _read_progress(data), resume=False)
    return model


def _read_settings(
    data: dict[str, Any], names: tuple[str, ...], custom_objects: dict[str, Any]
) -> dict[str, Any]:
    """Constructor arguments, among them `policy`."""
    data = {**data, "stats_window_size": data.get("_stats_window_size", 100)}
    data.pop("exploration_schedule", None)  # SB3 derives it anew from three numbers
    settings = {name: _read_setting(name, data[name]) for name in names if name in data}
    settings["policy_kwargs"] = {
        key: custom_objects.get(key, value)
        for key, value in settings["policy_kwargs"].items()
        if key != "device"
    }
    # SB3 copies these from its own settings.
    if settings.get("n_steps", 1) > 1 and settings["replay_buffer_class"] is None:
        for key in ("n_steps", "gamma"):
            settings["replay_buffer_kwargs"].pop(key, None)
    settings["policy"] = custom_objects.get("policy_class") or _read_policy(data)
    return settings | {name: custom_objects[name] for name in names if name in custom_objects}


def _read_progress(data: dict[str, Any]) -> dict[str, Any]:
    return {
        "num_timesteps": data["num_timesteps"],
        "episodes": data["_episode_num"],
        "n_updates": data["_n_updates"],
        "run_length": RunLength(data["_total_timesteps"] or math.inf),
        "replay": [data["_n_calls"], 0, 0],
        "exploration_rate": data["exploration_rate"],
    }


def _read_policy(data: dict[str, Any]) -> str | MissingCode:
    fields = data["policy_class"]
    name = str(fields.get("__init__")).removeprefix("<function ").partition(".")[0]
    if fields.get("__module__") == "stable_baselines3.dqn.policies" and name in _POLICIES:
        return _POLICIES[name]
    return MissingCode("policy_class", f"a class from {fields.get('__module__')}")


def _read_setting(name: str, value: Any) -> Any:
    """The setting's value, or `MissingCode` in place of what only its pickle could tell."""
    if not (isinstance(value, dict) and _PICKLE in value):
        return value
    fields = {key: item for key, item in value.items() if key not in (_PICKLE, ":type:")}
    kind = _class_name(value[":type:"]) or ""
    if name == "train_freq":
        # Listing a pickle's constants runs nothing.
        opcodes = list(pickletools.genops(base64.b64decode(value[_PICKLE])))
        (frequency,) = (constant for opcode, constant, _ in opcodes if opcode.name.startswith("BININT"))
        return frequency, "episode" if any(constant == "episode" for _, constant, _ in opcodes) else "step"
    if name == "replay_buffer_class" and fields.get("__module__") == "stable_baselines3.common.buffers":
        return None
    if kind == "dict":
        return {key: _read_entry(key, item) for key, item in fields.items()}
    if kind == "stable_baselines3.common.utils.ConstantSchedule":
        return fields["val"]
    if kind == "stable_baselines3.common.utils.LinearSchedule":
        return LinearSchedule(**fields)
    if kind == "rl_zoo3.utils.SimpleLinearSchedule":
        return LinearSchedule(fields["initial_value"], 0.0, 1.0)
    return MissingCode(name, f"a pickled {kind}")


def _read_entry(key: str, value: Any) -> Any:
    """Text among `policy_kwargs` is what SB3 printed of something that is not JSON."""
    if not isinstance(value, str):
        return value
    return stock_class(_class_name(value) or "") or MissingCode(key, value)


def _class_name(text: str) -> str | None:
    match = re.fullmatch(r"<class '(.*)'>", text)
    return match[1] if match else None
