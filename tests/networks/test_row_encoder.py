import operator

import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.utils import obs_as_tensor
from torch import nn

from rl_agents.networks import RowEncoder, build_network
from rl_agents.networks.row_encoder import each_part

IMAGE = spaces.Box(0, 255, (3, 37, 37), np.uint8)
PARTS = [spaces.Box(-1, 1, (2, 3), np.float64), spaces.Discrete(5), spaces.MultiBinary(3)]


def as_stored(values):
    return values.astype(np.float32)


def sample(space, count):
    batched = batch_space(space, count)
    batched.seed(0)
    return batched.sample()


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize(
    "space", [*PARTS, IMAGE, spaces.MultiDiscrete([2, 3]), spaces.Dict(a=PARTS[1], b=IMAGE, c=PARTS[0])]
)
def test_rows_give_back_what_sb3_would_preprocess(space, count, normalize):
    observations, rows = sample(space, count), RowEncoder(space, normalize)
    encoded = rows.encode_batch(observations)
    assert (encoded.shape, encoded.dtype) == ((count, rows.size), rows.dtype)
    expected = preprocess_obs(obs_as_tensor(observations, "cpu"), space, normalize)
    torch.testing.assert_close(rows.preprocessed(torch.tensor(encoded)), expected)
    np.testing.assert_equal(rows.decode(encoded), each_part(as_stored, observations))
    for i, row in enumerate(encoded):
        assert np.array_equal(rows.encode(each_part(operator.itemgetter(i), observations)), row)


def test_a_dict_of_vectors_compiles():
    space = spaces.Dict(dict(zip("zam", PARTS, strict=True)))
    trunk, head, rows, observations = (
        CombinedExtractor(space),
        nn.Linear(14, 2),
        RowEncoder(space),
        sample(space, 3),
    )
    network = build_network([head], rows, 3, trunk=trunk)
    expected = head(trunk(preprocess_obs(obs_as_tensor(observations, "cpu"), space)))
    assert network.compiled
    np.testing.assert_allclose(
        network.evaluate(rows.encode_batch(observations)), expected.detach(), atol=1e-6
    )


def test_one_hot_counts_from_the_start_of_the_space_and_refuses_what_is_outside():
    rows = RowEncoder(spaces.Tuple([spaces.Discrete(3, start=2), spaces.Discrete(2)]))
    assert rows.encode_batch(([2, 4], [1, 0])).tolist() == [[1, 0, 0, 0, 1], [0, 0, 1, 1, 0]]
    with pytest.raises(ValueError, match="observation 1 is outside"):
        rows.encode_batch(([2, 1], [1, 0]))


VECTOR, PIXELS = spaces.Box(-1, 1, (2,)), np.zeros(IMAGE.shape, np.uint8)


@pytest.mark.parametrize(
    ("space", "observation", "cause"),
    [
        (VECTOR, np.float32([0, np.nan]), "NaN"),
        (VECTOR, np.array([0, 1e300]), "too large"),
        (VECTOR, np.zeros(4, np.float32), "shape"),
        (VECTOR, np.zeros((2, 2), np.float32), "shape"),
        (VECTOR, None, "None is outside"),
        (spaces.Discrete(3), 3, "3 is outside"),
        (spaces.Discrete(3), -1, "-1 is outside"),
        (spaces.Discrete(3), 1.5, "1.5 is outside"),
        (spaces.Discrete(3), np.nan, "nan is outside"),
        (spaces.Discrete(3), [1, 2], "shape"),
        (IMAGE, PIXELS.T, "shape"),
        (IMAGE, PIXELS + 256.0, "0 to 255"),
        (IMAGE, PIXELS + np.nan, "0 to 255"),
        (spaces.Dict(a=IMAGE, b=VECTOR), {"a": PIXELS, "b": np.float32([np.inf, 0])}, "infinity"),
        (spaces.Dict(a=IMAGE, b=VECTOR), {"a": PIXELS}, "lacks its part 'b'"),
    ],
)
def test_what_is_no_observation_is_refused(space, observation, cause):
    rows = RowEncoder(space)
    with pytest.raises(ValueError, match=cause):
        rows.encode(observation)
