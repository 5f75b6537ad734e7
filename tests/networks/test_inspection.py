"""What we assume of torch's private attributes."""

import pytest
import torch
from torch import nn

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


def test_a_module_that_is_used_twice_is_listed_twice():
    linear, tanh = nn.Linear(1, 1), nn.Tanh()
    assert children(nn.Sequential(linear, tanh, linear)) == [linear, tanh, linear]


@pytest.mark.parametrize(
    "change",
    [
        lambda root: root.__setitem__(1, nn.ReLU()),
        lambda root: setattr(root[0], "weight", nn.Parameter(root[0].weight.clone())),
        lambda root: root.double(),
    ],
)
def test_a_snapshot_notices_what_was_replaced(change):
    root = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    snapshot = Snapshot(root)
    root.load_state_dict(root.state_dict())
    assert snapshot.is_current()
    change(root)
    assert not snapshot.is_current()
