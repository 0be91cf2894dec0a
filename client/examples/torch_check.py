"""Compares gantry-example's outputs with the same network in PyTorch, at every rung.

gantry-example --save-weights weights.safetensors --save-passes passes.safetensors
python3 torch_check.py weights.safetensors passes.safetensors
"""

import argparse
import sys

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

COLUMNS = 7
TOKENS = 43
CLASS_PIECE = 3
LAYERS = 7
WIDTH = 128
HEADS = 4
TOLERANCE = 5e-3


class Network(nn.Module):  # type: ignore[misc, unused-ignore]
    """Its state_dict(), saved with safetensors, is a file for gantry-example --weights."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces = nn.Embedding(CLASS_PIECE + 1, WIDTH)
        self.places = nn.Embedding(TOKENS, WIDTH)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                WIDTH, HEADS, 4 * WIDTH, dropout=0.0, activation="gelu", batch_first=True, norm_first=True
            )
            for _ in range(LAYERS)
        )
        self.norm = nn.LayerNorm(WIDTH)
        self.policy = nn.Linear(WIDTH, COLUMNS)
        self.value = nn.Linear(WIDTH, 1)

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        """Takes 42 cells for each position, and gives seven logits and the value."""
        x = self.pieces(nn.functional.pad(cells.long(), (1, 0), value=CLASS_PIECE)) + self.places.weight
        for layer in self.layers:
            x = layer(x)
        summary = self.norm(x[:, 0])
        return torch.cat([self.policy(summary), torch.tanh(self.value(summary))], dim=1)


def read(path: str, device: str) -> dict[str, torch.Tensor]:
    try:
        return dict(load_file(path, device=device))
    except (OSError, SafetensorError) as error:
        sys.exit(f"{path}: {error}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("weights", help="the file of --weights or --save-weights")
    parser.add_argument("passes", help="the file of --save-passes")
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"

    passes = read(args.passes, device)
    rungs = sorted(len(cells) for name, cells in passes.items() if name.startswith("positions."))
    if not rungs:
        sys.exit(f"{args.passes} holds no passes; write it with gantry-example --save-passes")
    network = Network().to(device, torch.float64).eval()
    try:
        # The example rounds its weights to half precision as it loads them.
        network.load_state_dict({name: tensor.half() for name, tensor in read(args.weights, device).items()})
    except RuntimeError as error:
        sys.exit(f"{args.weights}: {error}")

    all_match = True
    for rung in rungs:
        with torch.no_grad():
            expected = network(passes[f"positions.{rung}"])
        difference = float((passes[f"evaluations.{rung}"] - expected).norm())
        relative = difference / max(float(expected.norm()), sys.float_info.min)
        matches = relative <= TOLERANCE
        all_match &= matches
        print(f"{rung:5} positions: error {relative:.1e}, {'matches' if matches else 'DOES NOT MATCH'}")
    return 0 if all_match else 1


if __name__ == "__main__":
    sys.exit(main())
