"""Torch modules behind one small NumPy-facing interface, compiled for MLPs and NatureCNNs on the CPU.

A network maps flat rows (see `RowEncoder`) through a trunk and one or more parallel branches, whose outputs
stand side by side. `CompiledNetwork` documents the methods that it shares with `ImageNetwork` and
`TorchNetwork`.
"""

from rl_agents.networks.building import Network, build_network, why_torch
from rl_agents.networks.compiled import CompiledNetwork
from rl_agents.networks.row_encoder import RawRowEncoder, RowEncoder
from rl_agents.networks.torch_network import TorchNetwork

__all__ = [
    "CompiledNetwork",
    "Network",
    "RawRowEncoder",
    "RowEncoder",
    "TorchNetwork",
    "build_network",
    "why_torch",
]
