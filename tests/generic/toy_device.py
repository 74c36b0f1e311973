"""A PrivateUse1 device, "toy", made in Python. It runs each of ATen's operators by lending its
memory to the CPU's kernel. A process can have only one such device, and cannot be rid of it."""

import ctypes

import numpy as np
import torch
from torch.utils import _pytree as pytree
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("toy")

# Each is called with every operator and its tensors, to watch the device or make it lack something.
hooks = []

_DL_CPU, _DL_TOY = 1, 12
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def label_of(capsule):
    """The type and the index of a DLPack capsule's device, which may be changed in place."""
    return (ctypes.c_int32 * 2).from_address(_pointer_in(capsule, b"dltensor") + 8)


def _relabelled(tensor, device_type):
    """The same memory on another device, by changing the label on its DLPack capsule."""
    elements = tensor.untyped_storage().nbytes() // tensor.itemsize
    capsule = torch.to_dlpack(tensor.detach().as_strided((elements,), (1,), 0))
    label_of(capsule)[0] = device_type
    whole = torch.from_dlpack(capsule)
    return whole.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _run_on_cpu(op, *args, **kwargs):
    assert op.namespace == "aten", f"{op} has no kernel for this device"
    tensors = [t for t in pytree.tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
    if op is not torch.ops.aten._copy_from.default:
        assert all(t.is_toy or t.ndim == 0 for t in tensors), f"{op} was given a CPU tensor"
    for hook in hooks:
        hook(op, tensors)

    owners = {}

    def lend(value):
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if isinstance(value, torch.Tensor) and value.is_toy:
            resizable = value.numel() == 0
            lent = (
                torch.empty(value.shape, dtype=value.dtype)
                if resizable
                else _relabelled(value, _DL_CPU)
            )
            owners[id(lent)] = value
            return lent
        return value

    def take_back(result):
        if id(result) not in owners:
            return _relabelled(result, _DL_TOY)
        owner = owners[id(result)]
        if owner.shape != result.shape:
            owner.data = _relabelled(result, _DL_TOY)
        return owner

    args = [  # a number that stood for a tensor has been unwrapped on its way here
        torch.from_numpy(np.array(value))
        if str(formal.type) == "Tensor" and isinstance(value, int | float)
        else value
        for value, formal in zip(args, op._schema.arguments, strict=False)
    ]
    args, kwargs = pytree.tree_map(lend, (args, kwargs))
    if op is torch.ops.aten._copy_from.default:
        return take_back(args[1].copy_(args[0]))
    return pytree.tree_map_only(torch.Tensor, take_back, op(*args, **kwargs))


_everything, _aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
_everything.fallback(_run_on_cpu, "PrivateUse1")
for _name in ("as_strided", "view", "_reshape_alias"):  # these only describe memory
    _kernel = torch.library.get_kernel(f"aten::{_name}", "CPU").call_boxed
    _aten.impl(_name, _kernel, "PrivateUse1", with_keyset=True)
