"""An MDP seen as toy-text's `P`."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from rl_envs.mdp import MDP


def _refuse_change(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("P is read-only. Change a copy.deepcopy(P), and make it an MDP with MDP.from_table.")


class _FrozenList(list[tuple[float, int, float, bool]]):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_change
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_change

    def __reduce__(self) -> Any:
        return list, (list(self),)


class _FrozenDict(dict[int, _FrozenList]):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = _refuse_change
    clear = pop = popitem = setdefault = update = _refuse_change

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


class ToyTextTable(Mapping[int, Mapping[int, list[tuple[float, int, float, bool]]]]):
    """Each state's entry is made on first use, so size costs nothing. Copies are plain dicts and lists."""

    __setitem__ = __delitem__ = _refuse_change

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self._entries: dict[int, _FrozenDict] = {}

    def __getitem__(self, state: int) -> _FrozenDict:
        try:
            return self._entries[state]
        except (KeyError, TypeError):
            return self._make_entry(state)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return self.mdp.n_states

    def __repr__(self) -> str:
        return repr(dict(self)) if self.mdp.reward.size <= 10_000 else f"<P of {self.mdp!r}>"

    def __reduce__(self) -> Any:
        return dict, (dict(self),)

    def _make_entry(self, state: Any) -> _FrozenDict:
        try:
            s = self.mdp.state_index(state)
        except ValueError:
            raise KeyError(state) from None
        entry = _FrozenDict({a: _FrozenList(self.mdp.outcomes(s, a)) for a in range(self.mdp.n_actions)})
        return self._entries.setdefault(s, entry)
