"""Makes a bundle, which a Gantry daemon can launch, of a Triton or cuTile kernel. It needs no GPU.

Each exporter imports its compiler only when it is called.
"""

from ._call import Array, Call, ExportError
from ._cutile import export_cutile
from ._triton import export_triton

__all__ = ["Array", "Call", "ExportError", "export_cutile", "export_triton"]
