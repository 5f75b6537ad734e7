import copy
import io

import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticCnnPolicy, ActorCriticPolicy
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.torch_layers import create_mlp
from torch import nn, optim

from rl_agents.compiling import bind
from rl_agents.networks import RowEncoder, build_network, why_torch

ACTIVATIONS = [nn.ReLU, nn.Tanh, nn.Sigmoid, nn.ELU, nn.LeakyReLU, lambda: nn.ELU(0.5)]
TWINNED_OPTIMIZERS = [
    (optim.SGD, {}),
    (optim.SGD, {"momentum": 0.9, "weight_decay": 0.1}),
    (optim.SGD, {"momentum": 0.9, "nesterov": True}),
    (optim.Adam, {}),
    (optim.Adam, {"betas": (0.5, 0.9), "eps": 1e-2, "weight_decay": 0.1}),
    (optim.AdamW, {"weight_decay": 0.3}),
    (optim.RMSprop, {"eps": 1e-5}),
    (optim.RMSprop, {"alpha": 0.9, "eps": 1e-2, "centered": True, "momentum": 0.5, "weight_decay": 0.1}),
    (RMSpropTFLike, {}),
    (RMSpropTFLike, {"alpha": 0.95, "eps": 1e-2, "centered": True, "momentum": 0.5, "weight_decay": 0.1}),
]
OTHER_OPTIMIZERS = [(optim.Adagrad, {}), (optim.Adam, {"amsgrad": True})]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def vectors(size):
    return RowEncoder(spaces.Box(-np.inf, np.inf, (size,)))


def mlp(n_in, hidden, n_out, activation=nn.Tanh, **options):
    return nn.Sequential(*create_mlp(n_in, n_out, hidden, activation, **options))


def assert_close(ours, theirs, tolerance=2e-5):
    ours, theirs = torch.as_tensor(ours), torch.as_tensor(theirs, dtype=torch.float32).detach()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance * max(theirs.abs().max().item(), 1e-3))


def train_both(network, reference, optimizer, n_steps):
    for step in range(n_steps):
        x, weights, rate = torch.randn(6, 5), torch.randn(6, 3), 0.01 / (1 + step)
        max_norm = 1.0 if step % 2 else np.inf
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        reference(x).backward(weights)
        norm = nn.utils.clip_grad_norm_(reference.parameters(), max_norm)
        optimizer.step()
        network.zero_grad()
        network.forward(x.numpy())
        network.backward(weights.numpy())
        assert network.step(rate, max_norm) == pytest.approx(norm.item(), rel=1e-4)


@pytest.mark.parametrize("activation", [*ACTIVATIONS, nn.GELU])
@pytest.mark.parametrize("n_rows", [1, 3, 4, 7, 32, 133])
@pytest.mark.parametrize(("n_in", "hidden"), [(1, []), (4, [64, 64]), (17, [83, 5, 130])])
def test_outputs_and_gradients_equal_autograd(activation, n_rows, n_in, hidden):
    branches = nn.ModuleList(
        [mlp(n_in, hidden, 9, activation), mlp(n_in, [20], 1, activation, with_bias=False)]
    )
    reference = copy.deepcopy(branches)
    network = build_network(list(branches), vectors(n_in), capacity=133)
    assert network.compiled == (activation is not nn.GELU)
    for _piece in range(2):
        x, weights = torch.randn(n_rows, n_in), torch.randn(n_rows, 10)
        expected = torch.cat([branch(x) for branch in reference], dim=1)
        expected.backward(weights)
        assert_close(network.evaluate(x.numpy()), expected)
        assert_close(network.evaluate_first(x.numpy()), expected[:, :9])
        inputs = x.numpy().copy()
        outputs = network.forward(inputs)
        inputs += 1
        network.evaluate(inputs)
        assert_close(outputs, expected)
        network.backward(weights.numpy())
    for ours, theirs in zip(branches.parameters(), reference.parameters(), strict=True):
        assert_close(ours.grad, theirs.grad)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_are_accurate_over_the_whole_range(activation):
    module = nn.Sequential(nn.Linear(1, 1, bias=False), activation())
    nn.init.ones_(module[0].weight)
    magnitudes = np.geomspace(1e-20, 1e20, 5000)
    x = np.concatenate([magnitudes, -magnitudes, np.linspace(-12, 12, 5000), [np.nan]], dtype=np.float32)[
        :, None
    ]
    outputs = build_network([module], vectors(1), len(x)).evaluate(x)
    np.testing.assert_allclose(outputs, module[1](torch.tensor(x).double()), rtol=5e-7, atol=1e-25)


@pytest.mark.parametrize("activation", [nn.Tanh, nn.GELU])
@pytest.mark.parametrize(("kind", "options"), TWINNED_OPTIMIZERS + OTHER_OPTIMIZERS)
def test_optimizer_steps_and_state_equal_torchs(activation, kind, options):
    module = mlp(5, [19], 3, activation)
    reference = copy.deepcopy(module)
    ours, theirs = (kind(each.parameters(), lr=1.0, **options) for each in (module, reference))
    network = build_network([module], vectors(5), 6, ours)
    assert network.compiled == (activation is nn.Tanh and (kind, options) in TWINNED_OPTIMIZERS)
    train_both(network, reference, theirs, n_steps=20)
    torch.testing.assert_close(module.state_dict(), reference.state_dict())
    ours, theirs = ours.state_dict(), theirs.state_dict()
    assert {i: set(state) for i, state in ours["state"].items()} == {
        i: set(s) for i, s in theirs["state"].items()
    }
    for index, state in theirs["state"].items():
        for key, value in state.items():
            assert_close(ours["state"][index][key], value)


@pytest.mark.parametrize(("kind", "options"), TWINNED_OPTIMIZERS)
def test_state_loaded_between_calls_takes_effect(kind, options):
    module, reference = mlp(5, [19], 3), mlp(5, [19], 3)
    ours, theirs = kind(module.parameters(), lr=1.0), kind(reference.parameters(), lr=1.0, **options)
    build_network([module], vectors(5), 6, ours)
    for _ in range(3):
        reference(torch.randn(6, 5)).sum().backward()
        theirs.param_groups[0]["lr"] = 0.01
        theirs.step()
    file = io.BytesIO()
    torch.save(theirs.state_dict(), file)
    module.load_state_dict(reference.state_dict())
    ours.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    train_both(build_network([module], vectors(5), 6, ours), reference, theirs, n_steps=5)
    torch.testing.assert_close(module.state_dict(), reference.state_dict())


def test_networks_built_on_one_module_share_it_and_rebuilding_follows_replaced_tensors():
    module = mlp(5, [16], 3)
    reference = copy.deepcopy(module)
    ours, theirs = optim.Adam(module.parameters()), optim.Adam(reference.parameters())
    first, second = (build_network([module], vectors(5), capacity, ours) for capacity in (6, 50))
    for network in (first, second, first):
        train_both(network, reference, theirs, n_steps=2)
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(module.parameters()), module.parameters())
    train_both(build_network([module], vectors(5), 6, ours), reference, theirs, n_steps=2)
    torch.testing.assert_close(module.state_dict(), reference.state_dict())


@pytest.mark.parametrize(
    ("policy_class", "space"),
    [
        (ActorCriticPolicy, spaces.Box(-1, 1, (2, 3))),
        (ActorCriticCnnPolicy, spaces.Box(0, 255, (2, 36, 36), np.uint8)),
    ],
)
def test_an_sb3_gaussian_policy_with_its_free_log_std(policy_class, space):
    policy = policy_class(space, spaces.Box(-1, 1, (2,)), lambda _: 1.0, optimizer_class=optim.SGD)
    actor = nn.Sequential(policy.mlp_extractor.policy_net, policy.action_net)
    critic = nn.Sequential(policy.mlp_extractor.value_net, policy.value_net)
    rows = RowEncoder(space)
    network = build_network(
        [actor, critic], rows, 4, policy.optimizer, policy.features_extractor, [policy.log_std]
    )
    assert network.compiled == (policy_class is ActorCriticPolicy)
    space.seed(0)
    observations = np.stack([space.sample() for _ in range(4)])
    means, values, _ = policy(torch.tensor(observations), deterministic=True)
    assert_close(network.forward(rows.encode_batch(observations)), torch.cat([means, values], dim=1))
    network.backward(np.ones((4, 3)))
    network.add_free_gradient(np.array([1.0, -2.0]))
    network.step(0.5, np.inf)
    assert policy.log_std.tolist() == network.free_parameters().tolist() == [-0.5, 1.0]
    assert policy.value_net.bias.item() == -2.0


def test_branches_on_a_shared_trunk_equal_autograd():
    modules = nn.ModuleList([nn.Sequential(nn.Linear(5, 24), nn.ReLU()), mlp(24, [], 3), mlp(24, [7], 1)])
    reference = copy.deepcopy(modules)
    network = build_network(list(modules[1:]), vectors(5), 8, trunk=modules[0])
    x, weights = torch.randn(8, 5), torch.randn(8, 4)
    expected = torch.cat([branch(reference[0](x)) for branch in reference[1:]], dim=1)
    expected.backward(weights)
    assert_close(network.evaluate_first(x.numpy()), expected[:, :3])
    assert_close(network.forward(x.numpy()), expected)
    network.backward(weights.numpy())
    for ours, theirs in zip(modules.parameters(), reference.parameters(), strict=True):
        assert_close(ours.grad, theirs.grad)


def fit_with_traces(network, x, targets, error, trace):
    for i in range(len(x)):
        network.zero_grad()
        error[0, 0] = targets[i] - network.evaluate_first(x[i : i + 1])[0, 0]
        network.forward(x[i : i + 1])
        network.backward(error)
        network.blend(trace, 0.5, network.gradient, 1)
        network.blend(network.parameters, 1.0, trace, 0.01)
        network.add_free_gradient(network.free_parameters())
        network.step(0.001, np.inf)
    return network.evaluate(x)[0, 0]


def test_a_compiled_loop_does_what_python_does():
    module, x, targets = mlp(5, [16], 1), torch.randn(20, 5).double().numpy(), np.arange(20.0)
    results = []
    for run in (fit_with_traces, lambda *state: bind(fit_with_traces, *state)()):
        twin = copy.deepcopy(module)
        network = build_network([twin], vectors(5), 20, optim.Adam(twin.parameters()))
        results.append(
            (run(network, x, targets, np.zeros((1, 1)), network.zeros(1)[0]), network.parameters.tolist())
        )
    assert results[0] == results[1]
    assert not torch.equal(twin[0].weight, module[0].weight)


def test_decaying_sums_skip_the_denormal_numbers():
    module = mlp(5, [], 1)
    optimizer = optim.Adam(module.parameters())
    network = build_network([module], vectors(5), 1, optimizer)
    trace = network.zeros(1)[0] + 1
    network.gradient[:] = 1
    for _ in range(1100):
        network.step(0.0, np.inf)
        network.zero_grad()
        network.blend(trace, 0.9, network.gradient, 1.0)
    assert not trace.any()
    assert not optimizer.state[module[0].bias]["exp_avg"].any()


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_blending_takes_arrays_or_as_on_other_devices_tensors(convert):
    network = build_network([mlp(5, [4], 3, nn.GELU)], vectors(5), 1)
    y, x = convert(np.float32([np.inf, 2])), convert(np.float32([1, 3]))
    network.blend(y, 0.0, x, 2.0)
    network.blend(y, 0.5, x, -2.0)
    assert y.tolist() == [-1, -3]


def test_dropout_acts_only_in_forward():
    network = build_network([nn.Sequential(nn.Linear(5, 200), nn.Dropout(0.5))], vectors(5), 1)
    x = np.ones((1, 5), np.float32)
    assert not network.forward(x).all()
    assert network.evaluate(x).all()


@pytest.mark.parametrize("activation", [nn.Tanh, nn.GELU])
@pytest.mark.parametrize(("kind", "options"), [(optim.AdamW, {}), (optim.Adagrad, {"weight_decay": 0.1})])
def test_frozen_and_unused_parameters_stay_and_thawed_ones_count_their_own_steps(activation, kind, options):
    module = mlp(5, [4], 3, activation)
    module[1].unused = nn.Parameter(torch.ones(2))
    reference = copy.deepcopy(module)
    ours, theirs = kind(module.parameters(), **options), kind(reference.parameters(), **options)
    for is_trained in (False, True, False):
        module[0].requires_grad_(is_trained)
        reference[0].requires_grad_(is_trained)
        train_both(build_network([module], vectors(5), 6, ours), reference, theirs, n_steps=3)
        torch.testing.assert_close(module.state_dict(), reference.state_dict())


def test_a_network_keeps_its_memory_when_torch_moves_the_tensors():
    module = copy.deepcopy(mlp(5, [300, 300], 3))
    reference = copy.deepcopy(module)
    ours, theirs = optim.Adam(module.parameters()), optim.Adam(reference.parameters())
    old = build_network([module], vectors(5), 6, ours)
    train_both(old, reference, theirs, n_steps=2)
    arrays = old.parameters, old.gradient, old.optimizer.mean, old.optimizer.steps
    copies = [array.copy() for array in arrays]
    module.share_memory()
    for tensor in ours.state[module[0].weight].values():
        tensor.share_memory_()
    litter = [torch.full((len(array),), 7.0) for array in arrays for _ in range(4)]
    assert litter
    assert all(map(np.array_equal, arrays, copies))
    train_both(build_network([module], vectors(5), 6, ours), reference, theirs, n_steps=2)
    torch.testing.assert_close(module.state_dict(), reference.state_dict())
    assert module[0].weight.is_shared()  # so another process sees the new weights


def test_a_module_decides_for_itself_what_training_means():
    class KeepsDropoutOff(nn.Sequential):
        def train(self, mode=True):
            return super().train(False)

    network = build_network([KeepsDropoutOff(nn.Linear(5, 200), nn.Dropout(0.5))], vectors(5), 1)
    assert network.forward(np.ones((1, 5), np.float32)).all()


def test_why_torch_names_the_cause():
    class Doubled(nn.Linear):
        pass

    hooked = mlp(5, [4], 3)
    hooked[0].register_forward_hook(lambda *_: None)
    assert why_torch([mlp(5, [4], 3)], vectors(5)) is None
    assert "Doubled has no compiled twin" in why_torch([Doubled(5, 3)], vectors(5))
    assert "Linear has hooks" in why_torch([hooked], vectors(5))
    assert "ReLU does not follow" in why_torch([nn.Sequential(nn.ReLU(), nn.Linear(5, 3))], vectors(5))
    assert "on meta" in why_torch([nn.Linear(5, 3, device="meta")], vectors(5))


def test_what_would_write_outside_an_array_is_refused():
    network = build_network([mlp(5, [4], 3)], vectors(5), 2)
    for batch in (np.zeros((3, 5)), np.zeros((2, 6))):
        with pytest.raises(ValueError, match="capacity"):
            network.forward(batch)
    network.forward(np.zeros((1, 5)))
    with pytest.raises(ValueError, match="one row for each"):
        network.backward(np.zeros((2, 3)))
    with pytest.raises(ValueError, match="one length"):
        network.blend(network.parameters, 1.0, network.gradient[1:], 1.0)
    with pytest.raises(ValueError, match="without an optimizer"):
        network.step(0.1, 1.0)
    with pytest.raises(ValueError, match="is given 6 inputs"):
        build_network([mlp(5, [4], 3)], vectors(6), 2)
