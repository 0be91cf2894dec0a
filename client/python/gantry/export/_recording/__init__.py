"""Turns a network into a model file, by recording the launches that it makes on a GPU.

`export_torch` runs three steps. Only the first needs PyTorch, and only the first two need a GPU.

1. A child process *captures* the network at each size: it lets CUDA note the network's work as a graph.
   `torch_network` and the package `cuda` turn a capture into a `graph.Graph`. `recorder` tests the network's
   behaviour with `checks`, and has `layout` turn the graphs into a `model.Model`.
2. A second child replays that model with the driver alone. That is the `proof`. It also tries the
   faster items that `batch_norms`, `early_start` and `direct_outputs` have proposed.
3. The caller's process writes the file, with `model_file`.
"""
