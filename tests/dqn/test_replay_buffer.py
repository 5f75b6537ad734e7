import io

import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import NStepReplayBuffer

from rl_agents.replay import ReplayBuffer, files
from rl_agents.replay.frames import N_TOUCHED

ACTIONS = spaces.Discrete(5)
STACKS = spaces.Box(0, 255, (4, 3, 3), np.uint8)
NUMBERS = spaces.Box(-np.inf, np.inf, (1,))


def stacked_steps(n_envs, n_steps, generator):
    """Episodes of stacked frames that end in every way, with every kind of padding."""

    def frame():
        return generator.integers(3, size=(3, 3), dtype=np.uint8) * (generator.random() > 0.1)

    def first(last_frame):
        newest = last_frame if generator.random() < 0.5 else frame()  # a lost life keeps the picture
        return np.stack([newest * (generator.random() < 0.5)] * 3 + [newest])

    now = np.stack([first(frame()) for _ in range(n_envs)])
    for _ in range(n_steps):
        after = np.stack([[*stack[1:], frame()] for stack in now])
        done = generator.random(n_envs) < 0.2
        infos = [{"TimeLimit.truncated": bool(ended and generator.random() < 0.5)} for ended in done]
        yield now, after, generator.integers(5, size=n_envs), generator.normal(size=n_envs), done, infos
        now = np.stack(
            [first(stack[-1]) if ended else stack for stack, ended in zip(after, done, strict=True)]
        )


def add_numbers(buffer, numbers):
    for number in numbers:
        buffer.add([[number]], [[number + 1]], [0], [number], [False], [{}])


def draw(buffer, n_rows, beta=1.0):
    batch = buffer.new_batch(n_rows)
    buffer.fill(batch, beta=beta)
    return batch


@pytest.mark.parametrize("n_steps", [1, 3])
@pytest.mark.parametrize(("size", "n_envs"), [(1, 1), (2, 1), (23, 1), (30, 3)])
def test_shared_frames_give_the_samples_of_sb3s_plain_buffer(size, n_envs, n_steps, monkeypatch):
    options = {"n_envs": n_envs, "n_steps": n_steps, "gamma": 0.9}
    ours = ReplayBuffer(size, STACKS, ACTIONS, n_stack=4, in_order=True, **options)
    plain = NStepReplayBuffer(size, STACKS, ACTIONS, "cpu", **options)
    monkeypatch.setattr(np.random, "randint", lambda low, high, size: np.arange(size[0]) % high)
    for step in stacked_steps(n_envs, 120, np.random.default_rng(0)):
        ours.add(*step)
        plain.add(*step)
        assert (ours.size(), ours.pos, ours.full) == (plain.size(), plain.pos, plain.full)
        found, expected = (
            ours.sample(ours.n_transitions),
            plain._get_samples(np.arange(ours.n_transitions) // n_envs),
        )
        torch.testing.assert_close(found[:5], expected[:5])
        if n_steps > 1:
            torch.testing.assert_close(found.discounts, expected.discounts * (1 - expected.dones))


def test_a_stack_costs_one_frame_for_each_step_and_one_for_each_start():
    buffer = ReplayBuffer(200, STACKS, ACTIONS, n_stack=4)
    for step in stacked_steps(1, 2000, np.random.default_rng(0)):
        buffer.add(*step)
    assert buffer.memory.frames.counts[N_TOUCHED] < 200 * 1.3


def test_observations_that_are_no_true_stacks_come_back_whole():
    buffer = ReplayBuffer(5, STACKS, ACTIONS, n_stack=4, in_order=True)
    pairs = np.random.default_rng(0).integers(256, size=(20, 2, 1, *STACKS.shape), dtype=np.uint8)
    for before, after in pairs:
        buffer.add(before, after, [0], [0], [False], [{}])
    samples = buffer.sample(5)
    assert np.array_equal(samples.observations, pairs[15:, 0, 0])
    assert np.array_equal(samples.next_observations, pairs[15:, 1, 0])


def test_a_return_stops_at_a_gap_and_at_the_newest_step():
    buffer = ReplayBuffer(10, NUMBERS, ACTIONS, n_steps=3, gamma=0.5, in_order=True)
    add_numbers(buffer, [1, 2, 8, 9, 10, 11])
    samples = buffer.sample(6)
    assert samples.rewards.ravel().tolist() == [1 + 1, 2, 8 + 4.5 + 2.5, 9 + 5 + 2.75, 10 + 5.5, 11]
    assert samples.next_observations.ravel().tolist() == [3, 3, 11, 12, 12, 12]
    assert samples.discounts.ravel().tolist() == [1 / 4, 1 / 2, 1 / 8, 1 / 8, 1 / 4, 1 / 2]


@pytest.mark.parametrize("alpha", [None, 0.5])
def test_slots_are_drawn_in_proportion_to_their_priorities(alpha):
    buffer = ReplayBuffer(
        700, NUMBERS, ACTIONS, alpha=alpha, least_error=1.0, generator=np.random.default_rng(0)
    )
    add_numbers(buffer, range(100))
    errors = np.arange(100.0) * (-1) ** np.arange(100)
    buffer.memory.prioritize(np.arange(100), errors)
    priorities = np.arange(1, 101) ** (alpha or 0)
    batch = draw(buffer, 400_000, beta=0.4)
    np.testing.assert_allclose(np.bincount(batch.slots) / 400_000, priorities / priorities.sum(), rtol=0.07)
    np.testing.assert_allclose(batch.weight, priorities[batch.slots] ** -0.4, rtol=1e-5)


def test_a_new_transition_gets_the_highest_priority_so_far():
    buffer = ReplayBuffer(9, NUMBERS, ACTIONS, alpha=1.0, least_error=0.0)
    add_numbers(buffer, [0, 1])
    buffer.memory.prioritize(np.arange(2), np.array([2.0, 4.0]))
    add_numbers(buffer, [2])
    assert np.bincount(draw(buffer, 10).slots).tolist() == [2, 4, 4]


def test_no_empty_slot_is_drawn_after_thousands_of_priority_updates():
    generator = np.random.default_rng(0)
    buffer = ReplayBuffer(1000, NUMBERS, ACTIONS, alpha=1.0, least_error=1e-30, generator=generator)
    add_numbers(buffer, range(501))
    for _ in range(5000):
        assert draw(buffer, 32).slots.max() < 501
        buffer.memory.prioritize(generator.integers(501, size=32), 10 ** generator.uniform(-20, 20, 32))
    tree, slots = buffer.memory.priorities, np.zeros(1, np.int64)
    tree.find(np.array([tree.total() * 1.001]), slots)
    assert slots[0] < 501


def test_bad_transitions_and_empty_buffers_are_refused():
    buffer = ReplayBuffer(5, NUMBERS, ACTIONS)
    with pytest.raises(ValueError, match="empty"):
        buffer.sample(1)
    with pytest.raises(ValueError, match="outside"):
        buffer.add([[0]], [[0]], [5], [0], [False], [{}])
    with pytest.raises(ValueError, match="one transition for each"):
        buffer.add([[0], [1]], [[0]], [0], [0], [False], [{}])


def test_a_reset_buffer_shares_no_frame_with_its_past():
    buffer = ReplayBuffer(5, NUMBERS, ACTIONS, in_order=True)
    add_numbers(buffer, range(1, 6))
    buffer.reset()
    add_numbers(buffer, [6, 10, 20, 30, 40])
    assert buffer.sample(5).observations.ravel().tolist() == [6, 10, 20, 30, 40]


@pytest.mark.parametrize("n_added", [0, 7, 45])
def test_a_loaded_buffer_goes_on_like_the_saved_one(n_added, tmp_path):
    steps = list(stacked_steps(2, 80, np.random.default_rng(0)))
    saved, loaded = (
        ReplayBuffer(40, STACKS, ACTIONS, n_envs=2, n_stack=n_stack, n_steps=2, alpha=0.5)
        for n_stack in (4, 1)
    )
    for step in steps[:n_added]:
        saved.add(*step)
        saved.memory.prioritize(draw(saved, 2).slots, step[3])
    files.save(saved, tmp_path / "buffer")
    files.load(loaded, tmp_path / "buffer")
    saved.generator, loaded.generator = np.random.default_rng(1), np.random.default_rng(1)
    for step in steps[n_added:]:
        saved.add(*step)
        loaded.add(*step)
        np.testing.assert_equal(draw(loaded, 16), draw(saved, 16))


@pytest.mark.parametrize(("size", "expected"), [(3, [10, 11, 12]), (20, [8, 9, 10, 11, 12])])
def test_a_buffer_of_another_size_takes_the_newest_in_order(size, expected):
    saved, loaded = ReplayBuffer(5, NUMBERS, ACTIONS), ReplayBuffer(size, NUMBERS, ACTIONS, in_order=True)
    add_numbers(saved, range(13))
    files.save(saved, file := io.BytesIO())
    files.load(loaded, file)
    assert loaded.sample(loaded.size()).observations.ravel().tolist() == expected
