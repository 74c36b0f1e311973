"""Argument checks whose messages name the operator, the argument, what was expected and what came.

The core checks again, for its C++ callers and for memory safety. These come first because outputs
are allocated from the arguments, and because tracing has only symbolic sizes.
"""

from collections.abc import Collection, Iterable
from typing import Any, NoReturn

import torch
from torch import Tensor

from ._inputs import per_axis, plain

HALF_TYPES = (torch.float16, torch.bfloat16)
FLOAT_TYPES = (*HALF_TYPES, torch.float32, torch.float64)
INDEX_TYPES = (torch.int32, torch.int64)

ORIGINS = {"bottom": 0, "center": 1}
REDUCTIONS = {"sum": 0, "mean": 1, "max": 2, "min": 3}

_LARGEST_SIZE = 2**63 - 1
_COUNT_WORDS = {1: "one", 2: "two", 3: "three", 4: "four", 5: "five", 6: "six"}


def _either(options: Iterable[str]) -> str:
    *others, last = options
    return f"{', '.join(others)} or {last}" if others else last


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class Check:
    def __init__(self, op: str) -> None:
        self._op = op

    def fail(
        self, error: type[Exception], name: str, expected: str, got: object, advice: str = ""
    ) -> NoReturn:
        message = f"{self._op}: {name} must {expected}, got {got}"
        raise error(f"{message}. {advice}" if advice else message)

    def tensors(self, **arguments: object) -> None:
        """Each is a dense tensor, and all are on one device."""
        device = None
        for name, value in arguments.items():
            if not isinstance(value, Tensor):
                is_array = "ndarray" in (base.__name__ for base in type(value).__mro__)
                advice = "Convert it with torch.from_numpy" if is_array else ""
                self.fail(TypeError, name, "be a tensor", type(value).__name__, advice)
            if value.layout != torch.strided:
                self.fail(TypeError, name, "be a dense tensor", value.layout)
            if device is None:
                device = value.device
            elif value.device != device:
                self.fail(ValueError, name, f"be on {device} like the others", value.device)

    def choice(self, name: str, value: object, options: Collection[str]) -> str:
        word = value if type(value) is str else plain(value)
        if not isinstance(word, str) or word not in options:
            self.fail(ValueError, name, f"be {_either(map(repr, options))}", repr(value))
        return word

    def flag(self, name: str, value: Any) -> bool:
        """None is False, as it is for `F.grid_sample`'s align_corners."""
        if isinstance(value, bool):
            return value
        value = plain(value)
        if value is not None and not (isinstance(value, int) and value in (0, 1)):
            self.fail(TypeError, name, "be a bool", repr(value))
        return bool(value)

    def size(self, name: str, value: Any) -> Any:
        """An integer, which may be symbolic, or a NumPy or PyTorch scalar that holds one."""
        if (type(value) is int and 0 <= value <= _LARGEST_SIZE) or isinstance(value, torch.SymInt):
            return value
        value = plain(value)
        if isinstance(value, bool) or not isinstance(value, int):
            self.fail(TypeError, name, "be an integer", repr(value))
        if value < 0:
            self.fail(ValueError, name, "not be negative", value)
        if value > _LARGEST_SIZE:
            self.fail(ValueError, name, "fit in 64 bits", value)
        return value

    def number(self, name: str, value: Any) -> Any:
        """A real number, which may be symbolic, or a NumPy or PyTorch scalar that holds one."""
        if isinstance(value, (torch.SymFloat, torch.SymInt)):
            return value
        if type(value) is not float:
            value = plain(value)
        if isinstance(value, bool) or not isinstance(value, (float, int)):
            self.fail(TypeError, name, "be a number", repr(value))
        return float(value)

    def numbers(self, name: str, values: Any, count: int) -> list[Any]:
        return [self.number(name, value) for value in self.items(name, values, count, "numbers")]

    def items(self, name: str, values: Any, count: int, kind: str = "sizes") -> list[Any]:
        """The `count` items of a sequence, array or tensor."""
        items = values.tolist() if hasattr(values, "tolist") else values
        if not isinstance(items, (list, tuple, range)):
            self.fail(
                TypeError, name, f"be a sequence of {_COUNT_WORDS[count]} {kind}", repr(items)
            )
        if len(items) != count:
            self.fail(ValueError, name, f"have {_COUNT_WORDS[count]} {kind}", repr(items))
        return list(items)

    def sizes(self, name: str, values: Any, count: int = 3) -> list[Any]:
        return [self.size(name, size) for size in self.items(name, values, count)]

    def per_axis(self, name: str, values: Any, count: int) -> list[Any]:
        """One size for all of `count` axes, or one for each."""
        return self.sizes(name, per_axis(values, count), count)

    def indices(self, name: str, tensor: Tensor, limit: int) -> None:
        """Each lies in [0, limit). This synchronises with the tensor's device."""
        for index in (tensor.min().item(), tensor.max().item()) if tensor.numel() else ():
            if not 0 <= index < limit:
                self.fail(IndexError, name, f"lie in [0, {limit})", index)

    def dtype(self, name: str, tensor: Tensor, options: Collection[torch.dtype]) -> None:
        if tensor.dtype not in options:
            self.fail(TypeError, name, f"be {_either(map(_name, options))}", _name(tensor.dtype))

    def floats(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            self.dtype(name, tensor, FLOAT_TYPES)

    def points(self, points: Tensor, *, extras: bool = False) -> None:
        """A caller's cloud, or batch of them. `extras` allows more columns than x, y and z."""
        shape = points.shape
        if not 2 <= len(shape) <= 3 or (shape[-1] < 3 if extras else shape[-1] != 3):
            self._bad_rows("points", points, "(B, N, {0}) or (N, {0})", 3, extras)

    def beside_points(
        self, name: str, others: Tensor, points: Tensor, columns: int, *, extras: bool = False
    ) -> None:
        """A caller's queries or boxes, which have a batch axis only if the points do."""
        shape, rank = others.shape, points.ndim
        if len(shape) != rank or (rank == 3 and shape[0] != points.shape[0]):
            batched = f"(B, M, {{0}}) with B = {points.shape[0]}"
            pattern = batched if rank == 3 else "(M, {0}), as points have no batch axis"
            self._bad_rows(name, others, pattern, columns, extras)
        if shape[-1] < columns if extras else shape[-1] != columns:
            self._bad_rows(
                name, others, "(B, M, {0})" if rank == 3 else "(M, {0})", columns, extras
            )

    def _bad_rows(
        self, name: str, rows: Tensor, pattern: str, columns: int, extras: bool
    ) -> NoReturn:
        expected = pattern.format(f"{columns} or more" if extras else columns)
        too_wide = not extras and rows.ndim > 1 and rows.shape[-1] > columns
        advice = f"To ignore the other columns, pass {name}[..., :{columns}]" if too_wide else ""
        self.fail(ValueError, name, f"have shape {expected}", tuple(rows.shape), advice)

    def box_list(self, name: str, boxes: Tensor, *, bev: bool) -> None:
        """A caller's boxes, which may have extra columns. Seen from above, five will do."""
        shape = boxes.shape
        if len(shape) != 2 or not (shape[1] >= 7 or (bev and shape[1] == 5)):
            self.bad_shape(name, boxes, "(N, 5) or (N, 7 or more)" if bev else "(N, 7 or more)")

    # The next five are for the registered operators, which take only what the kernels do.

    def geometry(self, name: str, tensor: Tensor, features: Tensor) -> None:
        """Geometry has the features' type, or float32 beside a half type."""
        if tensor.dtype != features.dtype:
            also = (torch.float32,) if features.dtype in HALF_TYPES else ()
            self.dtype(name, tensor, (features.dtype, *also))

    def same_compute_type(self, name: str, tensor: Tensor, other: Tensor) -> None:
        """Two pieces of geometry have one type, or one is float32 and the other a half type."""
        if not (other.dtype == torch.float32 and tensor.dtype in HALF_TYPES):
            self.geometry(name, tensor, other)

    def cloud(self, points: Tensor) -> None:
        self.dtype("points", points, FLOAT_TYPES)
        if points.ndim != 3 or points.shape[2] != 3:
            self.bad_shape("points", points, "(B, N, 3)")

    def cloud_with(self, name: str, points: Tensor, others: Tensor, columns: int) -> None:
        """A cloud, and its queries or boxes."""
        self.cloud(points)
        self.same_compute_type(name, others, points)
        if others.ndim != 3 or others.shape[2] != columns:
            self.bad_shape(name, others, f"(B, M, {columns})")
        if others.shape[0] != points.shape[0]:
            self.bad_shape(name, others, f"(B, M, {columns})", B=points.shape[0])

    def boxes(self, name: str, tensor: Tensor, columns: tuple[int, ...]) -> None:
        self.dtype(name, tensor, FLOAT_TYPES)
        if tensor.ndim != 2 or all(tensor.shape[1] != count for count in columns):
            self.bad_shape(name, tensor, _either(f"(N, {count})" for count in columns))

    def writable(self, name: str, tensor: Tensor) -> None:
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        if tensor.numel() > 0 and any(size > 1 and step == 0 for size, step in steps):
            self.fail(ValueError, name, "not overlap itself", f"strides {tensor.stride()}")

    def shape(self, name: str, tensor: Tensor, expected: tuple[int, ...]) -> None:
        if tensor.shape != expected:
            self.bad_shape(name, tensor, str(tuple(expected)))

    def bad_shape(self, name: str, tensor: Tensor, pattern: str, **known: int) -> NoReturn:
        """`known` gives the letters of `pattern` that other arguments have fixed."""
        if known:
            pattern += " with " + ", ".join(f"{letter} = {size}" for letter, size in known.items())
        self.fail(ValueError, name, f"have shape {pattern}", tuple(tensor.shape))
