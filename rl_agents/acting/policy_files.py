"""A policy's own file. It has SB3's layout, so SB3's classes open a network's, but ours need not trust it."""

import pickle
from typing import Any

import torch

from rl_agents.saving.settings import MissingCodeError, decode, encode, require_code
from rl_agents.saving.zipped import File, blaming, name_of, writing


def read_setting(plain: Any, arrays: dict[str, torch.Tensor]) -> Any:
    """The one function that these files call, by this name."""
    return decode(plain, "setting", {name: array.cpu() for name, array in arrays.items()}, {})


class _Setting:
    """Is pickled as plain data, and unpickled as the value that it was made of."""

    def __init__(self, value: Any) -> None:
        self.arrays: dict[str, torch.Tensor] = {}
        self.plain = encode(value, self.arrays)
        require_code(read_setting(self.plain, self.arrays))

    def __reduce__(self) -> tuple[Any, ...]:
        return read_setting, (self.plain, self.arrays)


def _stored(value: Any) -> Any:
    try:
        return _Setting(value)
    except MissingCodeError:
        return value  # the user's own class or function, which is pickled by its name


def write_policy(target: File, settings: dict[str, Any], weights: Any, legal: dict[str, Any]) -> None:
    data = {name: _stored(value) for name, value in settings.items()}
    with writing(target, "") as file:
        torch.save({"state_dict": weights, "data": data, "legal": _Setting(legal)}, file)


def read_policy(source: File) -> tuple[dict[str, Any], Any, dict[str, Any]]:
    """The constructor's keywords, the weights and the legal actions."""
    with blaming(f"{name_of(source)} is damaged or is not a saved policy", FileNotFoundError):
        try:
            with torch.serialization.safe_globals([read_setting]):
                saved = torch.load(source, map_location="cpu", weights_only=True)  # type: ignore[arg-type]
        except pickle.UnpicklingError:  # torch's own message advises loading the file unsafely
            raise ValueError(
                "it is a pickle that could run code. If it names a class or function of your own, "
                "allow that with torch.serialization.add_safe_globals"
            ) from None
        return saved["data"], saved["state_dict"], saved["legal"]
