"""A GPU for machines that have none: tensors stay on the CPU, and their storage remembers that it was moved.

Within `with pretend_gpu():` torch reports one GPU, and an operation that mixes devices fails as it does under CUDA.
It shows nothing of kernels, memory or speed, and does not see into the backward pass or torch's own Python functions.
"""

import contextlib
import functools
import types
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "expand_as", "view_as", "reshape_as", "__set__"}
INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
"""These take an index from the CPU."""


def on_gpu(tensor):
    return not tensor.is_sparse and getattr(tensor.untyped_storage(), "pretends", False)


def tensors_in(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, tuple | list):
            yield from tensors_in(value)


def moved(result):
    for tensor in tensors_in([result]):
        tensor.untyped_storage().pretends = True
    return result


def names_gpu(device):
    return type(device) is int or str(device).startswith("cuda")


class PretendGpu(TorchFunctionMode):
    def __torch_function__(self, func, kinds, args=(), kwargs=None):
        name, kwargs = func.__name__, dict(kwargs or {})
        if name == "__get__":
            return self.attribute(func, args[0])
        if name == "pin_memory":
            return args[0]
        if name in ("to", "cuda", "cpu", "type_as"):
            return self.move(name, args[0], args[1:], kwargs)
        if name == "_parse_to" and args and isinstance(args[0], torch.Tensor) and on_gpu(args[0]):
            return GPU, *func(*args, **kwargs)[1:]
        if str(kwargs.get("device")) not in ("None", "meta") and name not in ("_parse_to", "device"):
            gpu, result = names_gpu(kwargs["device"]), func(*args, **{**kwargs, "device": CPU})
            return self.move("cuda" if gpu else "cpu", result, (), {})
        inputs = list(tensors_in([*args, *kwargs.values()]))
        if not any(map(on_gpu, inputs)):
            return func(*args, **kwargs)
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        self.check(name, args, kwargs, inputs)
        result = func(*args, **kwargs)
        return result if name == "copy_" or not (on_gpu(inputs[0]) or inputs[0].dim() == 0) else moved(result)

    def attribute(self, func, tensor):
        name, gpu = func.__self__.__name__, on_gpu(tensor)
        if gpu and name in ("device", "is_cuda", "is_cpu"):
            return {"device": GPU, "is_cuda": True, "is_cpu": False}[name]
        return moved(func(tensor)) if gpu and name in ("grad", "_grad") else func(tensor)

    def move(self, name, tensor, args, kwargs):
        gpu = {"cuda": True, "cpu": False}.get(name, on_gpu(tensor))
        dtype = kwargs.get("dtype") or tensor.dtype
        for value in (*args, kwargs.get("device")) if name in ("to", "type_as") else ():
            if isinstance(value, torch.Tensor):
                gpu, dtype = on_gpu(value), value.dtype
            elif isinstance(value, torch.dtype):
                dtype = value
            elif value is not None and not isinstance(value, bool):
                gpu = names_gpu(value)
        result = tensor.to(dtype, copy=gpu != on_gpu(tensor) or kwargs.get("copy", False))
        return moved(result) if gpu else result

    def check(self, name, args, kwargs, inputs):
        """A number, which is a tensor without dimensions, may lie on the CPU unless the result is written to it."""
        if name in MAY_MIX or (name in INDEXING and on_gpu(inputs[0]) and not name.startswith("index_put")):
            return
        if name == "__setitem__" and not any(tensors_in(args[1:2])):  # Assigning to a slice is a copy.
            return
        written = name in INDEXING or name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
        others = [inputs[0], args[2]] if name.startswith("index_put") else inputs
        on_cpu = [tensor for tensor in others if tensor.numel() and not on_gpu(tensor)]
        if any(tensor.dim() or (written and tensor is inputs[0]) for tensor in on_cpu):
            raise RuntimeError(f"Expected all tensors to be on the same device, but {name} got cuda:0 and cpu")


def _cuda_functions():
    card = types.SimpleNamespace(name="Pretend GPU", major=9, minor=0, total_memory=2**36)
    answers = {"is_available": True, "device_count": 1, "current_device": 0, "is_bf16_supported": True}
    answers |= {"get_device_capability": (9, 0), "get_device_properties": card, "get_device_name": card.name}
    answers |= {"max_memory_allocated": 0, "is_current_stream_capturing": False, "get_rng_state": torch.zeros(1).byte()}
    answers |= dict.fromkeys(["set_device", "synchronize", "empty_cache", "reset_peak_memory_stats", "set_rng_state"])
    answers |= dict.fromkeys(["manual_seed", "manual_seed_all", "memory_summary"])
    functions = {name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()}
    kinds = {"DoubleTensor": torch.double, "ByteTensor": torch.uint8}
    return functions | {name: functools.partial(torch.zeros, dtype=kind, device=GPU) for name, kind in kinds.items()}


@contextlib.contextmanager
def pretend_gpu():
    """Autocast, pinned memory and c10d are C++ that wants a real device, so the CPU's own stand in for them."""
    autocast, enabled, cast_type = torch.autocast.__init__, torch.is_autocast_enabled, torch.get_autocast_dtype
    loader, parallel = torch.utils.data.DataLoader, torch.nn.parallel.DistributedDataParallel
    make_loader, make_parallel = loader.__init__, parallel.__init__

    def cast_on_cpu(self, device_type, dtype=None, *args, **kwargs):
        autocast(self, "cpu", dtype or (torch.half if device_type == "cuda" else None), *args, **kwargs)

    def parallel_on_cpu(self, module, **options):
        with torch._C.DisableTorchFunction():
            make_parallel(self, module, **{**options, "device_ids": None, "output_device": None})

    with (
        mock.patch.multiple(torch.cuda, **_cuda_functions()),
        mock.patch.object(torch.autocast, "__init__", cast_on_cpu),
        mock.patch.object(torch, "is_autocast_enabled", lambda *_: enabled("cpu")),
        mock.patch.object(torch, "get_autocast_dtype", lambda _: cast_type("cpu")),
        mock.patch.object(loader, "__init__", lambda *a, **k: make_loader(*a, **{**k, "pin_memory": False})),
        mock.patch.object(parallel, "__init__", parallel_on_cpu),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),  # Its LSTM has no half precision on most CPUs.
        PretendGpu(),
    ):
        yield
