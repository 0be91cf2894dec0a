"""Gives the memory that captured graphs use its places in a model's buffers, and turns nodes into items."""

import hashlib
import struct
from collections.abc import Collection, Mapping
from typing import BinaryIO

from .addresses import SOURCE, TO, Located
from .graph import Code, Launch, Span, Transfer
from .model import (
    FIRST_PORT,
    SCRATCH,
    WEIGHTS,
    CopyItem,
    FillItem,
    Item,
    LaunchItem,
    Model,
    Place,
    Relocation,
)

# No kernel asks more of a pointer.
_ALIGNMENT = 256

# A model's own copies and fills have one line, so this kernel does those with more.
PITCHED = Code(b"""struct Transfer {
  char* to;
  unsigned long long source, width, pattern_bytes, height, to_pitch, source_pitch;
};

extern "C" __global__ void pitched_transfer(Transfer t) {
  const unsigned long long threads = 1ULL * gridDim.x * blockDim.x;
  for (auto i = 1ULL * blockIdx.x * blockDim.x + threadIdx.x; i < t.width * t.height; i += threads) {
    const auto line = i / t.width, column = i % t.width;
    t.to[line * t.to_pitch + column] =
        t.pattern_bytes != 0 ? static_cast<char>(t.source >> column % t.pattern_bytes * 8)
                             : reinterpret_cast<const char*>(t.source)[line * t.source_pitch + column];
  }
}
""")
_PITCHED_THREADS = 256
_MOST_PITCHED_BLOCKS = 1024


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


class Layout:
    """Adds sizes to a model, and writes its weights to a file. Equal bytes are stored once."""

    def __init__(self, model: Model, weights: BinaryIO) -> None:
        self._model = model
        self._weights = weights
        self._stored: dict[bytes, Place] = {}

    def add_size(
        self,
        size: int,
        nodes: list[Located],
        ports: list[Span],
        contents: Mapping[Span, bytes],
        written: Collection[Span],
    ) -> None:
        """`contents` has the lasting memory that the nodes point into, of which a pass changes `written`.

        The nodes' other memory is `ports` or scratch. The sizes share the scratch buffer.
        """
        places = {span: Place(FIRST_PORT + index) for index, span in enumerate(ports)}
        items: list[Item] = []
        scratch_bytes = 0
        for span in (pointer.span for each in nodes for pointer in each.pointers.values()):
            if span in places:
                continue
            if span in contents and span not in written:
                places[span] = self._store(contents[span])
                continue
            places[span] = Place(SCRATCH, scratch_bytes)
            scratch_bytes += _aligned(span.size)
            # A pass may read the parts that it does not write, so each starts from the captured values.
            if span in written:
                items.append(CopyItem(self._store(contents[span]), places[span], span.size))
        for node, pointers in nodes:
            placed = {
                key: Place(places[span].buffer, places[span].offset + offset)
                for key, (span, offset) in pointers.items()
            }
            if isinstance(node, Launch):
                items.append(LaunchItem(node, [Relocation(*key, place) for key, place in placed.items()]))
            else:
                items.append(_transfer_item(node, placed[TO], placed.get(SOURCE)))
        self._model.sizes[size] = items
        self._model.scratch_bytes = max(self._model.scratch_bytes, scratch_bytes)

    def reserve(self, size: int) -> Place:
        """Gives a place of its own to weights whose bytes are not known yet."""
        return self._append(bytes(size))

    def _store(self, data: bytes) -> Place:
        digest = hashlib.sha256(data).digest()
        if digest not in self._stored:
            self._stored[digest] = self._append(data)
        return self._stored[digest]

    def _append(self, data: bytes) -> Place:
        place = Place(WEIGHTS, self._model.weights_bytes)
        self._weights.writelines((data, bytes(_aligned(len(data)) - len(data))))
        self._model.weights_bytes += _aligned(len(data))
        return place


def _transfer_item(node: Transfer, to: Place, source: Place | None) -> Item:
    size = node.width * node.height
    if node.height == 1:
        return CopyItem(source, to, size) if source else FillItem(to, size, node.source, node.pattern_bytes)
    fields = (0, node.source, node.width, node.pattern_bytes, node.height, node.to_pitch, node.source_pitch)
    blocks = min(-(-size // _PITCHED_THREADS), _MOST_PITCHED_BLOCKS)
    launch = Launch(
        PITCHED, "pitched_transfer", (struct.pack("<7Q", *fields),), (blocks, 1, 1), (_PITCHED_THREADS, 1, 1)
    )
    return LaunchItem(launch, [Relocation(0, 0, to)] + ([Relocation(0, 8, source)] if source else []))
