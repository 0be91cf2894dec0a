"""Gantry, the GPU launch service. `gantry.export` makes bundles of Triton and cuTile kernels."""
