"""A pytest plug-in that gives torch one more device. As on a GPU, its tensors mix with neither NumPy nor the CPU's.

Its memory and arithmetic are the CPU's, so it shows only that each tensor is where it must be, and that none has
the double precision that Apple's GPUs lack. Torch cannot drop a device, so it needs a process of its own.
"""

from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from fedfair.training import machine

NAME = "pretended"
_setup_privateuseone_for_python_backend(NAME)
aten, library = torch.ops.aten, torch.library.Library("aten", "IMPL")
_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_MAY_MIX = (aten.copy_, aten.index, aten._index_put_impl_)


def _pointed_at(plain, there):
    storage = plain.untyped_storage()
    alias = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), there.device, storage.nbytes())
    alias.plain = storage
    aten.set_.source_Storage_storage_offset.redispatch(
        _ON_CPU, there, alias, plain.storage_offset(), plain.shape, plain.stride()
    )
    return there


def _plain(tensor):
    if tensor.is_cpu:
        return tensor
    storage = tensor.untyped_storage().plain
    return torch.empty(0, dtype=tensor.dtype).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def _compute(op, *args, **kwargs):
    if op.is_view:
        return op.redispatch(_ON_CPU, *args, **kwargs)
    given = {id(each): each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)}
    if op.overloadpacket not in _MAY_MIX and any(each.is_cpu and each.ndim for each in given.values()):
        raise RuntimeError(f"{op} was given tensors on two devices")
    plain = {key: _plain(each) for key, each in given.items()}
    originals = {id(plain[key]): each for key, each in given.items()}

    def moved(result):
        if (there := originals.get(id(result))) is None:
            if result.dtype == torch.float64:
                raise TypeError(f"{op} made a tensor of doubles")
            return _pointed_at(result, torch._C._acc.create_empty_tensor((0,), result.dtype))
        return there if there.is_cpu or there.shape == result.shape else _pointed_at(result, there)

    args, kwargs = tree_map_only(torch.Tensor, lambda each: plain[id(each)], (args, kwargs))
    results = op(*args, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
    return tree_map_only(torch.Tensor, moved, results)


(everything := torch.library.Library("_", "IMPL")).fallback(_compute, "PrivateUse1")
for op in (aten.copy_, aten.convolution, aten.convolution_backward):  # these would not reach the fallback
    library.impl(op.default, partial(_compute, op.default), "PrivateUse1")


class _Generator(torch.Generator):
    def __new__(cls, device=None):
        return super().__new__(cls)


# Its random numbers are the CPU's too.
torch.Generator = _Generator
vars(torch.pretended).update(get_rng_state=lambda _: None, set_rng_state=lambda *_: None)
machine._gpus = lambda: [NAME]
