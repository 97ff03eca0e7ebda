"""Write a network as ONNX, and read its weights back."""

import contextlib
import io
import json
import logging
import warnings
from itertools import product
from typing import Any

import numpy as np
import onnx
import torch
from onnx.numpy_helper import from_array, to_array
from torch import Tensor, nn

from nasion.arrays import Array
from nasion.errors import NasionError


def to_onnx(network: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
    """The network in evaluation mode, for any batch size, given a batch of two or more."""
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        program = torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=_batched(network, inputs, batch),
            verbose=False,
        )
    assert program is not None
    model: Any = program.model_proto
    # The exporter's notes hold stack traces, and with them the trainer's own paths.
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        del part.metadata_props[:]
    # Runtimes ignore this part of a file, so it costs inference nothing.
    stored = _initializers(model)
    model.training_info.add().algorithm.initializer.extend(
        _reference(name, weight.cpu().numpy(), stored)
        for name, weight in network.state_dict().items()
    )
    return model.SerializeToString()


def read_weights(content: bytes) -> dict[str, Tensor]:
    """The `state_dict` of the network that `to_onnx` was given, to within rounding."""
    model = onnx.load_model_from_string(content)
    if not model.training_info:
        raise NasionError(
            "The model file has lost its training weights, as it does when another tool rewrites "
            "it. Use the file that `nasion train` wrote."
        )
    stored, weights = _initializers(model), {}
    for tensor in model.training_info[0].algorithm.initializer:
        weight = to_array(tensor)
        if tensor.doc_string:
            source, transposed, shape = json.loads(tensor.doc_string)
            weight = (weight * _rows(stored[source], transposed, len(weight))).reshape(shape)
        weights[tensor.name] = torch.tensor(weight)
    return weights


def _initializers(model: onnx.ModelProto) -> dict[str, Array]:
    return {tensor.name: to_array(tensor) for tensor in model.graph.initializer}


def _rows(array: Array, transposed: bool, count: int) -> Array:
    return (array.T if transposed else array).reshape(count, -1)


def _reference(name: str, weight: Array, stored: dict[str, Array]) -> onnx.TensorProto:
    """A weight as factors on the rows of an array that the graph holds, or else in full.

    The exporter folds each batch norm into the layer before it, which scales that layer's rows,
    and it renames and transposes some matrices.
    """
    alike = [key for key, array in stored.items() if weight.ndim > 1 and array.size == weight.size]
    for source, transposed in product(sorted(alike, key=name.__ne__), (False, True)):
        wanted = weight.reshape(len(weight), -1)
        rows = _rows(stored[source], transposed, len(weight)).astype(float)
        factors = ((wanted * rows).sum(1) / np.maximum((rows * rows).sum(1), 1e-300))[:, None]
        if np.allclose(factors * rows, wanted, rtol=1e-5, atol=1e-12):
            tensor = from_array(factors.astype(weight.dtype), name)
            tensor.doc_string = json.dumps([source, transposed, weight.shape])
            return tensor
    return from_array(weight, name)


def _batched(network: nn.Module, inputs: dict[str, Tensor], batch: torch.export.Dim) -> dict:
    shapes = torch.export.ShapesCollection()
    for tensor in inputs.values():
        shapes[tensor] = {0: batch}
    return shapes.dynamic_shapes(network, tuple(inputs.values()))
