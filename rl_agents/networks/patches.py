"""Finding the patches of a batch of images that are equal, so that each is computed once."""

import numpy as np

from rl_agents.compiling import Kernel, jitable

_EMPTY, _HALF = -1, np.uint64(32)
# A hash is the top bits of a key's dot product with these.
_MULTIPLIERS = np.random.default_rng(0).integers(2**64, size=2**12, dtype=np.uint64) | 1


class Patches:
    """Numbers the distinct patches of images, whose patch p consists of the entries `places[p]`."""

    def __init__(self, places: np.ndarray, capacity: int) -> None:
        self._places, self._multipliers = places.astype(np.uint32), np.resize(_MULTIPLIERS, places.shape[1])
        self._numbers = np.empty((capacity, len(places)), np.uint32)
        self._keys = np.empty((self._numbers.size, places.shape[1]), np.uint32)
        self._table = np.empty(4 * self._numbers.size, np.int32)
        _number.prepare(
            self._numbers, self._places, self._multipliers, self._table, self._numbers, self._keys
        )

    def find(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each image's each patch, and the entries of each number. Both are overwritten later."""
        numbers = self._numbers[: len(images)]
        table = self._table[: 2 ** (2 * numbers.size).bit_length()]
        count = _number(images, self._places, self._multipliers, table, numbers, self._keys)
        return numbers, self._keys[:count]


@Kernel
def _number(
    images: np.ndarray,
    places: np.ndarray,
    multipliers: np.ndarray,
    table: np.ndarray,
    numbers: np.ndarray,
    keys: np.ndarray,
) -> int:
    table.fill(_EMPTY)
    count, size = 0, np.uint64(len(table))
    for i in range(len(images)):
        image = images[i]
        for p in range(len(places)):
            key, place, total = keys[count], places[p], np.uint64(0)
            for k in range(len(key)):
                key[k] = entry = image[place[k]]
                total += np.uint64(entry) * multipliers[k]
            slot = ((total >> _HALF) * size) >> _HALF
            while table[slot] != _EMPTY and not _equal(keys[table[slot]], key):
                slot = (slot + np.uint64(1)) & (size - np.uint64(1))
            if table[slot] == _EMPTY:
                table[slot] = count
                count += 1
            numbers[i, p] = table[slot]
    return count


@jitable
def _equal(a: np.ndarray, b: np.ndarray) -> bool:
    difference = np.uint32(0)
    for i in range(len(a)):
        difference = np.uint32(difference | (a[i] ^ b[i]))
    return bool(difference == 0)
