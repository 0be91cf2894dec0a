"""The client of Gantry, the GPU launch service. Start with `connect()`.

`gantry.export` takes PyTorch networks and Triton and cuTile kernels, and works without the client's extension
module.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from ._values import Code, Device, Error, ItemProfile, LaunchReport, Report

if TYPE_CHECKING or find_spec("._native", __name__):
    from ._buffer import Buffer
    from ._client import Client, Published, connect
    from ._model import Answer, Model, ModelTensor, ModelTicket
    from ._native import EQUALS_ONE, NO_HINT, Batch, Kernel, Struct, Ticket
    from ._tuning import TunedCandidate, Tuning
else:

    def __getattr__(name):
        if name in __all__:
            raise ImportError(f"gantry.{name} needs the client; run pip install on the repository's root")
        raise AttributeError(f"module 'gantry' has no attribute '{name}'")


__all__ = [
    "EQUALS_ONE",
    "NO_HINT",
    "Answer",
    "Batch",
    "Buffer",
    "Client",
    "Code",
    "Device",
    "Error",
    "ItemProfile",
    "Kernel",
    "LaunchReport",
    "Model",
    "ModelTensor",
    "ModelTicket",
    "Published",
    "Report",
    "Struct",
    "Ticket",
    "TunedCandidate",
    "Tuning",
    "connect",
]
