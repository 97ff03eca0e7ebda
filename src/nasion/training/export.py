"""Write a network as ONNX."""

import contextlib
import io
import logging
import warnings

import torch
from torch import Tensor, nn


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
    model = program.model_proto
    # The exporter's notes hold stack traces, and with them the trainer's own paths.
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        del part.metadata_props[:]
    return model.SerializeToString()


def _batched(network: nn.Module, inputs: dict[str, Tensor], batch: torch.export.Dim) -> dict:
    shapes = torch.export.ShapesCollection()
    for tensor in inputs.values():
        shapes[tensor] = {0: batch}
    return shapes.dynamic_shapes(network, tuple(inputs.values()))
