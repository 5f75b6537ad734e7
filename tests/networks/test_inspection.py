"""What we assume of torch's private attributes."""

import copy

import pytest
import torch
from gymnasium import spaces
from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from rl_agents.networks import RowEncoder, build_network
from rl_agents.networks.inspection import Snapshot, children, has_gradient_hooks, has_hooks, has_step_hooks

MODULE_HOOKS = ["forward_hook", "forward_pre_hook", "full_backward_hook", "full_backward_pre_hook"]


@pytest.mark.parametrize("kind", MODULE_HOOKS)
def test_a_modules_hooks_are_seen(kind):
    module = nn.Linear(1, 1)
    snapshot = Snapshot(module)
    handle = getattr(module, f"register_{kind}")(lambda *_: None)
    assert (has_hooks(module), snapshot.is_current()) == (True, False)
    handle.remove()
    assert (has_hooks(module), snapshot.is_current()) == (False, True)


@pytest.mark.parametrize("kind", ["pre", "post"])
def test_the_hooks_of_optimizers_and_tensors_are_seen(kind):
    weight = torch.zeros(1, requires_grad=True)
    optimizer = torch.optim.SGD([weight])
    assert (has_step_hooks(optimizer), has_gradient_hooks(weight)) == (False, False)
    getattr(optimizer, f"register_step_{kind}_hook")(lambda *_: None)
    weight.register_hook(lambda _: None)
    assert (has_step_hooks(optimizer), has_gradient_hooks(weight)) == (True, True)


def test_a_gradient_hook_is_seen_after_an_earlier_one_was_removed():
    module = nn.Linear(1, 1)
    module.bias.register_hook(print).remove()
    snapshot = Snapshot(module, torch.optim.SGD(module.parameters()))
    module.bias.register_hook(print)
    assert not snapshot.is_current()


def test_a_module_that_is_used_twice_is_listed_twice():
    linear, tanh = nn.Linear(1, 1), nn.Tanh()
    assert children(nn.Sequential(linear, tanh, linear)) == [linear, tanh, linear]


CHANGES = [
    ("added or replaced", lambda root, _: root.__setitem__(1, nn.ReLU())),
    ("added or replaced", lambda root, _: root.append(nn.ReLU())),
    ("forward", lambda root, _: setattr(root[1], "forward", torch.sin)),
    ("setting", lambda root, _: setattr(root[1], "alpha", 0.5)),
    ("parameter or buffer", lambda root, _: setattr(root[0], "bias", nn.Parameter(root[0].bias.data))),
    ("memory", lambda root, _: root.double()),
    ("memory", lambda root, _: root.share_memory()),
    ("memory", lambda root, _: setattr(root[0].weight, "data", 0.5 * root[0].weight.data)),
    ("memory", lambda root, _: setattr(root[0].weight, "data", root[0].weight.data[:, :1])),
    ("requires_grad", lambda root, _: root[0].bias.requires_grad_(False)),
    ("requires_grad or hooks", lambda root, _: root[0].bias.register_post_accumulate_grad_hook(print)),
    ("optimizer's hooks", lambda _, optimizer: optimizer.register_step_post_hook(print)),
    ("param_groups", lambda _, optimizer: optimizer.param_groups[0].update(eps=0.1)),
    ("param_groups", lambda _, optimizer: optimizer.param_groups[0]["params"].pop()),
    ("state", lambda _, optimizer: optimizer.state.clear()),
    ("state", lambda _, optimizer: optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))),
    ("state", lambda root, optimizer: optimizer.state[root[0].bias]["exp_avg"].share_memory_()),
]


@pytest.mark.parametrize(("words", "change"), CHANGES)
def test_a_snapshot_names_what_changed(words, change):
    root = nn.Sequential(nn.Linear(2, 1), nn.ELU())
    optimizer = torch.optim.Adam(root.parameters())
    build_network([root], RowEncoder(spaces.Box(0, 1, (2,))), 1, optimizer)
    snapshot = Snapshot(root, optimizer)
    root.load_state_dict(root.eval().state_dict())
    optimizer.param_groups[0]["lr"] = 0.5
    assert snapshot.is_current()
    change(root, optimizer)
    assert words in snapshot.what_changed()


def test_global_hooks_and_patched_classes_are_seen(monkeypatch):
    module = nn.Linear(1, 1)
    snapshot = Snapshot(module)
    with nn.modules.module.register_module_forward_hook(lambda *_: None):
        assert (has_hooks(module), snapshot.is_current()) == (True, False)
    with register_optimizer_step_post_hook(lambda *_: None):
        assert has_step_hooks(torch.optim.SGD(module.parameters()))
    monkeypatch.setattr(nn.Linear, "forward", lambda _, x: x)
    assert (has_hooks(module), snapshot.is_current()) == (True, False)
