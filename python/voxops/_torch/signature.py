"""Finds the tensors among an operator's arguments and results.

An argument may be a `Tensor`, a `Tensor?`, a `Tensor[]` or a `Tensor?[]`, at any position.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

_LIST_TYPES = ("List[Tensor]", "List[Optional[Tensor]]")


class Signature:
    def __init__(self, schema: torch.FunctionSchema) -> None:
        if any(arg.kwarg_only or arg.has_default_value() for arg in schema.arguments):
            # The dispatcher would pass the first by name, and drop the second when it is unchanged.
            raise ValueError(f"{schema.name}: a schema must have no keyword or default arguments")
        self.names = [argument.name for argument in schema.arguments]
        types = [str(argument.type) for argument in schema.arguments]
        self._tensor_positions = [i for i, kind in enumerate(types) if "Tensor" in kind]
        all_types = *types, *(str(result.type) for result in schema.returns)
        self.has_tensor_lists = any(name in kind for kind in all_types for name in _LIST_TYPES)

        # Every call asks for its tensors, so the usual signature gets a plain slice.
        count = len(self._tensor_positions)
        leading = types[:count] == ["Tensor"] * count
        self.tensors: Callable[[Sequence[Any]], Sequence[Tensor]] = (
            operator.itemgetter(slice(count)) if leading else self._find_tensors
        )

    def positions_of(self, names: Iterable[str]) -> frozenset[int]:
        return frozenset(map(self.names.index, names))

    def named_tensors(self, args: Sequence[Any]) -> dict[str, Tensor]:
        """The items of a list are called `name[0]`, `name[1]` and so on."""
        named = {}
        for position in self._tensor_positions:
            name, value = self.names[position], args[position]
            if isinstance(value, (list, tuple)):
                named.update({f"{name}[{index}]": item for index, item in enumerate(value)})
            else:
                named[name] = value
        return {name: value for name, value in named.items() if value is not None}

    def _find_tensors(self, args: Sequence[Any]) -> list[Tensor]:
        return list(tensors_in([args[position] for position in self._tensor_positions]))


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Those of nested lists and tuples, in order."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)


def holds_tensors(value: Any) -> bool:
    return next(tensors_in(value), None) is not None


def map_tensors(function: Callable[..., Any], value: Any, *others: Any) -> Any:
    """Replaces each tensor in nested lists and tuples by `function(tensor, *counterparts)`.

    The counterparts are at the same place in `others`, which are nested as `value` is.
    """
    if isinstance(value, Tensor):
        return function(value, *others)
    if isinstance(value, (list, tuple)) and holds_tensors(value):
        items = [map_tensors(function, *group) for group in zip(value, *others, strict=True)]
        return items if isinstance(value, list) else tuple(items)
    return value
