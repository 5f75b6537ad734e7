"""The `ansi` picture of any MDP, and the words of the others. A large problem shows the states around the agent."""

from collections.abc import Sequence

from rl_envs.mdp import MDP

SHOWN_STATES = 11


def of_states(mdp: MDP, state: int) -> str:
    shown = around(state, SHOWN_STATES, mdp.n_states)
    names = [("[{}]" if s == state else " {} ").format(name_of(s, mdp.state_names)) for s in shown]
    return "... " * (shown.start > 0) + " ".join(names) + " ..." * (shown.stop < mdp.n_states)


def name_of(index: int, names: Sequence[str] | None) -> str:
    """A name on one line and without control characters, which a terminal would obey."""
    name = str(index) if names is None else names[index]
    return name if name.isprintable() else "".join(c if c.isprintable() else " " for c in name)


def around(centre: int, size: int, total: int) -> range:
    """At most `size` of `range(total)`, around `centre`."""
    first = max(0, min(centre - size // 2, total - size))
    return range(first, min(first + size, total))
