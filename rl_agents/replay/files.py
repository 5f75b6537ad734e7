"""Replay buffers on disk: a NumPy `.npz` archive, whatever its suffix, that is read without pickle."""

import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from rl_agents.replay import memory
from rl_agents.replay.buffer import MAX_TRANSITIONS, ReplayBuffer
from rl_agents.replay.frames import BLANK, N_TOUCHED
from rl_agents.replay.memory import HEAD, SIZE, Memory
from rl_agents.saving.zipped import File, ModelFileError, check_version, name_of, reading, writing

FORMAT_VERSION = 1

# The suffix that SB3's programs and callbacks expect.
_SUFFIX = ".pkl"
_CHUNK_BYTES = 2**20


def save(buffer: ReplayBuffer, target: File) -> None:
    _require_ours(buffer)
    stored, size = buffer.memory, buffer.n_transitions
    layout = buffer.n_envs, buffer.n_stack, buffer.encoder.size, buffer.action_space.n
    with writing(target, _SUFFIX) as file:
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


def load(buffer: ReplayBuffer, source: File, may_need_masks: bool = False) -> None:
    """Replace the buffer's transitions with the file's. After an error, the old ones are still there."""
    _require_ours(buffer)
    with reading(source, _SUFFIX, "replay buffer") as archive:
        if "header.npy" not in archive.namelist():
            raise ValueError("it has no header")
        version, *counts = _read_array(archive, "header", np.int64, (None,)).tolist()
        check_version(name_of(source), version, FORMAT_VERSION)
        size, head, n_envs, n_stack, row_size, n_actions = counts
        found = n_envs, row_size, n_actions
        wanted = buffer.n_envs, buffer.encoder.size, int(buffer.action_space.n)
        if found != wanted:
            raise ModelFileError(
                f"{name_of(source)} is for another model: "
                f"its environments, inputs and actions number {found}, not {wanted}"
            )
        if may_need_masks and _read_array(archive, "legal_after", bool, (size, None)).shape[1]:
            buffer.keep_masks()
        buffer.restore(_read(buffer, archive, size, head, n_stack), n_stack)


def _require_ours(buffer: Any) -> None:
    if not isinstance(buffer, ReplayBuffer):
        raise TypeError("Only the default replay_buffer_class can be stored without pickle")


def _read(buffer: ReplayBuffer, archive: zipfile.ZipFile, size: int, head: int, n_stack: int) -> Memory:
    if not 0 <= head <= size <= MAX_TRANSITIONS or head % buffer.n_envs or size % buffer.n_envs:
        raise ValueError("its counts make no sense")
    transitions = _read_array(archive, "transitions", memory.TRANSITION, (size,))
    ids = _read_array(archive, "ids", np.int32, (size, 2, n_stack))
    _require(transitions["action"], 0, int(buffer.action_space.n) - 1, "actions")
    _require(transitions["end"], memory.GOES_ON, memory.TERMINATED, "episode ends")
    loaded = buffer.new_memory(n_stack)

    def in_new_order(rows: np.ndarray) -> np.ndarray:
        # A ring of the same size keeps its layout, so that a resumed run draws the same slots.
        return rows if size == buffer.capacity else np.roll(rows, -head, axis=0)[-buffer.capacity :]

    kept = min(size, buffer.capacity)
    loaded.counts[HEAD] = (head if size == buffer.capacity else kept) % buffer.capacity
    loaded.counts[SIZE] = kept
    # As bytes, since NumPy copies records field by field.
    loaded.transitions[:kept].view(np.uint8)[:] = in_new_order(transitions).view(np.uint8)
    legal = in_new_order(_read_array(archive, "legal_after", bool, (size, None)))
    loaded.legal_after[:kept] = legal if legal.shape[1] == loaded.legal_after.shape[1] else True
    if loaded.legal_after.shape[1] and not loaded.legal_after[:kept].any(axis=1).all():
        raise ValueError("one of its action masks allows nothing")
    if loaded.order == memory.PRIORITIZED:
        priorities = _read_array(archive, "priorities", float, (None,))
        loaded.highest_priority[:] = _read_array(archive, "highest_priority", float, (1,))
        _require(np.append(priorities, loaded.highest_priority), 1e-200, 1e200, "priorities")
        loaded.priorities.sums[:kept] = in_new_order(priorities) if len(priorities) == size else 1.0
        memory.refresh_priorities(loaded.priorities, np.arange(0, kept, 8))
    if loaded.one_hot:
        _require(ids, 0, buffer.encoder.size - 1, "observations")
        loaded.ids[:kept] = in_new_order(ids)
    else:
        _read_frames(archive, loaded, in_new_order(ids))
    return loaded


def _read_frames(archive: zipfile.ZipFile, loaded: Memory, ids: np.ndarray) -> None:
    """Copy the frames in use, piece by piece, so that no second copy of them is ever held."""
    frames, frame_bytes = loaded.frames, loaded.frames.data.shape[1]
    with archive.open("frames.npy") as member:
        n_stored, _ = _read_shape(member, np.uint8, (None, frame_bytes))
        if n_stored * frame_bytes > archive.getinfo(member.name).file_size:
            raise ValueError(f"{member.name} is too short for its shape")
        _require(ids, 0, n_stored - 1, "frame numbers")
        users = np.bincount(ids.ravel(), minlength=BLANK + 1)
        users[BLANK] += 1
        used = np.flatnonzero(users)
        if len(used) > len(frames.data):
            raise MemoryError(
                f"The file's frames need {len(used) * frame_bytes / 1e9:.1f} GB, which are not free"
            )
        per_chunk = max(1, _CHUNK_BYTES // frame_bytes)
        for start in range(0, n_stored, per_chunk):
            count = min(per_chunk, n_stored - start)
            chunk = np.frombuffer(member.read(count * frame_bytes), np.uint8).reshape(count, frame_bytes)
            first, last = np.searchsorted(used, [start, start + count])
            chunk.take(used[first:last] - start, 0, frames.data[first:last], "clip")
    new_numbers = np.zeros(len(users), np.int32)
    new_numbers[used] = np.arange(len(used))
    loaded.ids[: len(ids)] = new_numbers.take(ids)
    frames.users[: len(used)], frames.counts[N_TOUCHED] = users[used], len(used)


def _read_array(archive: zipfile.ZipFile, name: str, dtype: Any, shape: tuple[int | None, ...]) -> np.ndarray:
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
    if values.size and not low <= values.min() <= values.max() <= high:
        raise ValueError(f"its {name} are out of range")
