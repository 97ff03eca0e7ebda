"""Write a network as ONNX, and read its weights back."""

import contextlib
import io
import json
import logging
import warnings
from typing import Any

import onnx
import torch
from onnx.numpy_helper import from_array, to_array
from torch import Tensor, nn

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
            optimize=False,  # It would fold weights together; ONNX Runtime does that on loading.
            verbose=False,
        )
    assert program is not None
    model: Any = program.model_proto
    # The exporter's notes hold stack traces, and with them the trainer's own paths.
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        del part.metadata_props[:]
    # The weights that only training uses go where runtimes ignore them.
    used = {tensor.name for tensor in graph.initializer}
    model.training_info.add().algorithm.initializer.extend(
        from_array(weight.cpu().numpy(), name)
        for name, weight in network.state_dict().items()
        if name not in used
    )
    return model.SerializeToString()


def read_weights(content: bytes) -> dict[str, Tensor]:
    """The `state_dict` of the network that `to_onnx` was given, and any other buffers."""
    model = onnx.load_model_from_string(content)
    if not model.training_info:
        raise NasionError(
            "The model file has lost its training weights, as it does when another tool rewrites "
            "it. Use the file that `nasion train` wrote."
        )
    tensors = [*model.graph.initializer, *model.training_info[0].algorithm.initializer]
    weights = {tensor.name: to_array(tensor) for tensor in tensors}
    graph = {tensor.name: to_array(tensor) for tensor in model.graph.initializer}
    for tensor in tensors:
        if tensor.doc_string:  # Format 3 held factors on the rows of one of the graph's arrays.
            source, transposed, shape = json.loads(tensor.doc_string)
            rows = (graph[source].T if transposed else graph[source]).reshape(shape[0], -1)
            weights[tensor.name] = (weights[tensor.name] * rows).reshape(shape)
    return {name: torch.tensor(weight) for name, weight in weights.items()}


def _batched(network: nn.Module, inputs: dict[str, Tensor], batch: torch.export.Dim) -> dict:
    shapes = torch.export.ShapesCollection()
    for tensor in inputs.values():
        shapes[tensor] = {0: batch}
    return shapes.dynamic_shapes(network, tuple(inputs.values()))
