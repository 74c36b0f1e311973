from collections.abc import Callable, Iterable
from dataclasses import dataclass

from torch import Tensor

Result = Tensor | tuple[Tensor, ...]


@dataclass(frozen=True)
class Case:
    """One job, done by voxops and by a peer."""

    ours: Callable[[], Result]
    peer: Callable[[], Result]
    peer_name: str
    bytes_read: int  # that no method can avoid; what must be written is the result


def size_of(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)
