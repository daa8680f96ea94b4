"""Tensors on their way in from TensorFlow, PyTorch, JAX and CuPy, and results on their way back."""

import sys
from typing import Any

import numpy as np

from fitline.arrays import Tensor
from fitline.data.devices import beside, framework, gpu_framework


def unwrapped(tensor: Any) -> Tensor:
    """Host memory as a NumPy view; GPU memory where it is, as an array that has the array API."""
    name = framework(tensor)
    if name == "torch":
        tensor = tensor.detach()
        if tensor.device.type == "cuda":
            return tensor
        tensor = tensor.cpu()
        return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy()
    if name == "tensorflow":
        tf = sys.modules["tensorflow"]
        tensor = tf.convert_to_tensor(tensor)
        if "GPU" in tensor.device and (other := gpu_framework()):
            return other.from_dlpack(tf.experimental.dlpack.to_dlpack(tensor))
    elif name == "cupy" or any(device.platform == "gpu" for device in tensor.devices()):
        return tensor
    return np.asarray(tensor)


def returned(values: Tensor, given: Any) -> Any:
    """`values` as the kind of array that the caller gave, on its device; float64 if it can."""
    name = framework(given)
    if name == "tensorflow":
        tf = sys.modules["tensorflow"]
        with tf.device(given.device):
            if isinstance(values, np.ndarray):
                return tf.constant(values)
            return tf.experimental.dlpack.from_dlpack(values.__dlpack__())
    if name == "jax":
        jax = sys.modules["jax"]
        values = values.astype(jax.dtypes.canonicalize_dtype(np.float64))
        return jax.device_put(values, min(given.devices(), key=lambda device: device.id))
    if name and isinstance(values, np.ndarray):
        narrow = name == "torch" and given.device.type == "mps"
        return beside(values.astype(np.float32) if narrow else values, given)
    return values
