"""The error that every update is proportional to."""

from rl_agents.compiling import jitable

# Far above any real value, and low enough that the step it causes is still finite.
_LARGEST_ERROR = 1e150


class DivergenceError(FloatingPointError):
    """Learning blew up."""


@jitable
def td_error(target: float, value: float) -> float:
    delta = target - value
    if not abs(delta) < _LARGEST_ERROR:
        raise DivergenceError(
            "The values overflowed: the learning rate is probably too large for this problem"
        )
    return delta
