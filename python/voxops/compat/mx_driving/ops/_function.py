from types import SimpleNamespace
from typing import Any


class Function:
    """In place of an `autograd.Function` whose `forward` a model wraps, to cast its arguments.

    The operators that `forward` calls have gradients of their own.
    """

    forward: Any

    @classmethod
    def apply(cls, *args: Any) -> Any:
        return cls.forward(SimpleNamespace(), *args)
