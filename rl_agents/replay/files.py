"""Replay buffers on disk: a NumPy `.npz` archive, whatever its suffix, that is read without pickle."""

import contextlib
import os
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from rl_agents.replay import memory
from rl_agents.replay.buffer import MAX_TRANSITIONS, ReplayBuffer, available_bytes
from rl_agents.replay.frames import BLANK, N_TOUCHED
from rl_agents.replay.memory import HEAD, SIZE, Memory
from rl_agents.training.files import replacing
from rl_agents.training.saving.archive import File, ModelFileError, name_of

FORMAT_VERSION = 1

# The suffix that SB3's programs and callbacks expect.
_SUFFIX = ".pkl"
_CHUNK_BYTES = 2**24


def save(buffer: ReplayBuffer, target: File) -> None:
    stored, size = buffer.memory, buffer.n_transitions
    layout = buffer.n_envs, buffer.n_stack, buffer.rows.size, buffer.action_space.n
    destination: Any = contextlib.nullcontext(target)
    if isinstance(target, str | os.PathLike):
        path = Path(target)
        destination = replacing(path if path.suffix else path.with_suffix(_SUFFIX))
    with destination as file:
        np.savez(
            file,
            header=np.array([FORMAT_VERSION, size, stored.counts[HEAD], *layout], np.int64),
            transitions=stored.transitions[:size],
            ids=stored.ids[:size],
            legal_after=stored.legal_after[:size],
            priorities=stored.priorities.sums[: size if stored.order == memory.PRIORITIZED else 0],
            highest_priority=stored.highest_priority,
            frames=stored.frames.data[: stored.frames.counts[N_TOUCHED]],
        )


def load(buffer: ReplayBuffer, source: File) -> None:
    """Replace the buffer's transitions with the file's. After an error, the old ones are still there."""
    if isinstance(source, str | os.PathLike) and not Path(source).is_file():
        if not Path(f"{os.fspath(source)}{_SUFFIX}").is_file():
            raise FileNotFoundError(f"There is no replay buffer {name_of(source)}, with or without {_SUFFIX}")
        source = f"{os.fspath(source)}{_SUFFIX}"
    try:
        with zipfile.ZipFile(source) as archive:
            buffer.restore(*_read(buffer, archive))
    except zipfile.BadZipFile as error:
        raise ModelFileError(
            f"{name_of(source)} is damaged, or is a pickle such as SB3 writes, which could run code: {error}"
        ) from error
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # zipfile and NumPy each have their own ways to fail
        raise ModelFileError(
            f"{name_of(source)} does not hold a replay buffer for this model: {error}"
        ) from error


def _read(buffer: ReplayBuffer, archive: zipfile.ZipFile) -> tuple[Memory, int]:
    header = _read_array(archive, "header", np.int64, (None,)).tolist()
    if header[:1] != [FORMAT_VERSION]:
        raise ValueError(f"its format is {header[:1]}, and this release reads {FORMAT_VERSION}")
    _, size, head, n_envs, n_stack, row_size, n_actions = header
    found, wanted = (
        (n_envs, row_size, n_actions),
        (buffer.n_envs, buffer.rows.size, int(buffer.action_space.n)),
    )
    if found != wanted:
        raise ValueError(f"its environments, inputs and actions number {found}, not {wanted}")
    if not 0 <= head <= size <= MAX_TRANSITIONS or head % n_envs or size % n_envs:
        raise ValueError("its counts make no sense")
    transitions = _read_array(archive, "transitions", memory.TRANSITION, (size,))
    ids = _read_array(archive, "ids", np.int32, (size, 2, n_stack))
    _require(transitions["action"], 0, n_actions - 1, "actions")
    _require(transitions["end"], memory.GOES_ON, memory.TERMINATED, "episode ends")
    loaded = buffer.new_memory(n_stack)

    # A ring of the same size keeps its layout, so that a resumed run draws the same slots.
    kept = np.arange(size)
    if size != buffer.capacity:
        kept = np.roll(kept, -head)[-buffer.capacity :]
        head = len(kept)
    loaded.counts[HEAD], loaded.counts[SIZE] = head % buffer.capacity, len(kept)
    loaded.transitions[: len(kept)] = transitions[kept]
    legal = _read_array(archive, "legal_after", bool, (size, None))[kept]
    loaded.legal_after[: len(kept)] = legal if legal.shape[1] == loaded.legal_after.shape[1] else True
    if loaded.legal_after.shape[1] and not loaded.legal_after[: len(kept)].any(axis=1).all():
        raise ValueError("one of its action masks allows nothing")
    if loaded.order == memory.PRIORITIZED:
        _read_priorities(archive, loaded, size, kept)
    if loaded.one_hot:
        _require(ids, 0, row_size - 1, "observations")
        loaded.ids[: len(kept)] = ids[kept]
    else:
        _read_frames(archive, loaded, ids[kept])
    return loaded, n_stack


def _read_priorities(archive: zipfile.ZipFile, loaded: Memory, size: int, kept: np.ndarray) -> None:
    priorities = _read_array(archive, "priorities", float, (None,))
    loaded.highest_priority[:] = _read_array(archive, "highest_priority", float, (1,))
    _require(np.append(priorities, loaded.highest_priority), 1e-200, 1e200, "priorities")
    loaded.priorities.sums[: len(kept)] = priorities[kept] if len(priorities) == size else 1.0
    memory.refresh_priorities(loaded.priorities, np.arange(0, len(kept), 8))


def _read_frames(archive: zipfile.ZipFile, loaded: Memory, ids: np.ndarray) -> None:
    """Copy the frames in use, piece by piece, so that no second copy of them is ever held."""
    frames, frame_bytes = loaded.frames, loaded.frames.data.shape[1]
    with archive.open("frames.npy") as member:
        n_stored, _ = _read_shape(member, np.uint8, (None, frame_bytes))
        _require(ids, 0, n_stored - 1, "frame numbers")
        used, renumbered, users = np.unique(np.append(ids, BLANK), return_inverse=True, return_counts=True)
        if len(used) > len(frames.data):
            raise MemoryError(
                f"The file's frames need {len(used) * frame_bytes / 1e9:.1f} GB, which are not free"
            )
        per_chunk = max(1, _CHUNK_BYTES // frame_bytes)
        for start in range(0, n_stored, per_chunk):
            count = min(per_chunk, n_stored - start)
            chunk = np.frombuffer(member.read(count * frame_bytes), np.uint8).reshape(count, frame_bytes)
            first, last = np.searchsorted(used, [start, start + count])
            frames.data[first:last] = chunk[used[first:last] - start]
    loaded.ids[: len(ids)] = renumbered[:-1].reshape(ids.shape)
    frames.users[: len(used)], frames.counts[N_TOUCHED] = users, len(used)


def _read_array(archive: zipfile.ZipFile, name: str, dtype: Any, shape: tuple[int | None, ...]) -> np.ndarray:
    if archive.getinfo(f"{name}.npy").file_size > available_bytes():
        raise ValueError(f"its {name} would not fit in memory")
    with archive.open(f"{name}.npy") as member:
        found = _read_shape(member, dtype, shape)
        return np.frombuffer(member.read(), dtype).reshape(found)


def _read_shape(member: IO[bytes], dtype: Any, shape: tuple[int | None, ...]) -> tuple[int, ...]:
    npy.read_magic(member)
    found, by_columns, found_dtype = npy.read_array_header_1_0(member)
    fits = len(found) == len(shape) and all(n in (None, m) for n, m in zip(shape, found, strict=True))
    if not fits or by_columns or found_dtype != np.dtype(dtype):
        raise ValueError(f"{member.name} is an array of {found_dtype} with the shape {found}")
    return found


def _require(values: np.ndarray, low: float, high: float, name: str) -> None:
    """Compiled code checks no bounds."""
    if not ((values >= low) & (values <= high)).all():
        raise ValueError(f"its {name} are out of range")
