"""Networks of the kinds that game servers run, with random weights. The exporter's tests use them too."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional


class Made(NamedTuple):
    """A network on the GPU, and an example of one row."""

    network: Callable[..., Any]
    example: Any


class Tower(nn.Module):  # type: ignore[misc, unused-ignore]
    """Residual convolutions over 16 planes of a square board. A row's answer is a policy and then a value."""

    def __init__(self, depth: int, channels: int, side: int) -> None:
        super().__init__()

        def normed() -> list[Any]:
            return [nn.Conv2d(channels, channels, 3, padding=1, bias=False), nn.BatchNorm2d(channels)]

        self.stem = nn.Conv2d(16, channels, 3, padding=1)
        self.residuals = nn.ModuleList(nn.Sequential(*normed(), nn.ReLU(), *normed()) for _ in range(depth))
        self.narrow = nn.Conv2d(channels, 8, 1)
        self.moves = nn.Linear(8 * side * side, side * side)
        self.hidden = nn.Linear(channels, 64)
        self.outcome = nn.Linear(64, 1)

    def forward(self, planes: Any) -> Any:
        features = self.stem(planes.contiguous(memory_format=torch.channels_last)).relu()
        for residual in self.residuals:
            features = (features + residual(features)).relu()
        policy = functional.log_softmax(self.moves(self.narrow(features).relu().flatten(1)), dim=1)
        value = self.outcome(self.hidden(features.mean(dim=(2, 3))).relu()).tanh()
        return torch.cat((policy, value), dim=1)


def tower(depth: int = 6, channels: int = 64, side: int = 9, dtype: Any = torch.float16) -> Made:
    network = Tower(depth, channels, side).eval().to("cuda", dtype, memory_format=torch.channels_last)
    return Made(network, torch.randn(1, 16, side, side, dtype=dtype, device="cuda"))


def compiled_tower() -> Made:
    network, example = tower()
    return Made(torch.compile(network, dynamic=False), example)


def encoder(dtype: Any = torch.float16) -> Made:
    layers = [
        nn.TransformerEncoderLayer(128, 4, 512, activation="gelu", batch_first=True, norm_first=True)
        for _ in range(7)
    ]
    network = nn.Sequential(*layers).eval().to("cuda", dtype)
    return Made(network, torch.randn(1, 43, 128, dtype=dtype, device="cuda"))


BERT_TOKENS = 30522


def bert() -> Made:
    """It has six layers of width 384, and embeds a text of 32 tokens."""
    import transformers

    shape = {"hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 12, "num_hidden_layers": 6}
    config = transformers.BertConfig(vocab_size=BERT_TOKENS, **shape)
    body = transformers.BertModel(config).eval().to("cuda", torch.float16)
    return Made(
        lambda ids: body(input_ids=ids).last_hidden_state.mean(dim=1), torch.arange(32, device="cuda")[None]
    )


class Step(NamedTuple):
    action: Any
    memory: Any


class Agent(nn.Module):  # type: ignore[misc, unused-ignore]
    """An LSTM whose two states travel as one input and one output. Both outputs are views."""

    def __init__(self) -> None:
        super().__init__()
        self.sense = nn.Linear(128, 256)
        self.core = nn.LSTM(256, 256, batch_first=True)

    def forward(self, seen: Any, memory: Any) -> Step:
        states = tuple(memory[None, :, index].contiguous() for index in range(2))
        steps, states = self.core(self.sense(seen).relu(), states)
        return Step(steps[:, -1], torch.cat(states).transpose(0, 1))


def agent() -> Made:
    example = {"seen": torch.randn(1, 4, 128, device="cuda"), "memory": torch.zeros(1, 2, 256, device="cuda")}
    return Made(Agent().eval().cuda(), example)
