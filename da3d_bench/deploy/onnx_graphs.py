"""From a network to an ONNX graph, and from that to one with 8-bit products."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from da3d_bench.errors import Da3dError
from da3d_bench.model.card import ModelCard, card_metadata
from da3d_bench.model.runtimes import FEATURES, INPUT, OUTPUT, onnx_module
from da3d_bench.plugin.backbone import Network
from da3d_bench.plugin.encoder import Encoder

OPSET = 18
PRODUCTS = ("Gemm", "MatMul")
# Narrower products read coordinates or give logits. They cost little, and need their precision.
NARROWEST_QUANTISED = 16
POOLING_GROUPS = 32

Graph = Any
"""An `onnx.ModelProto`. The package is optional."""


def random_clouds(count: int, points: int, seed: int) -> np.ndarray:
    """Boxes of various proportions, within the unit sphere."""
    random = np.random.default_rng(seed)
    sides = random.uniform(0.1, 0.57, (count, 1, 3))
    return (random.uniform(-1, 1, (count, points, 3)) * sides).astype(np.float32)


class _WithFeatures(nn.Module):
    """Gives the logits, and the features that a bank is compared with."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.backbone, self.head = network.backbone, network.head

    def forward(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        backbone = self.backbone
        logits = self.head(features := backbone(seen))
        return logits, backbone.frozen_features(seen) if isinstance(backbone, Encoder) else features


def trace(network: nn.Module, points: int, with_features: bool = False) -> Graph:
    """A graph from `points` (batch, N, 3) to `logits`, and perhaps `features`, for any batch."""
    optimizer = onnx_module("onnxscript.optimizer")
    if with_features:
        network = _WithFeatures(cast(Network, network))
    if isinstance(encoder := getattr(network, "backbone", None), Encoder):
        network = nn.Sequential(encoder.frozen(torch.device("cpu")), network)
    try:
        with _quiet(), torch.no_grad():
            program = torch.onnx.export(
                network.eval(),
                (torch.from_numpy(random_clouds(2, points, seed=0)),),
                input_names=[INPUT],
                output_names=[OUTPUT, *[FEATURES] * with_features],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=OPSET,
                optimize=False,
                verbose=False,
            )
            assert program is not None
            # The default limits leave batch norm unfolded in the wide layers.
            optimizer.optimize(program.model, input_size_limit=2**28, output_size_limit=2**28)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise Da3dError(
            f"This network cannot be exported to ONNX: {cause} Keep its passes free of branches "
            "on the data, or `distill` it into another backbone."
        ) from error
    graph = program.model_proto
    _strip(graph.graph)
    _pool_in_two_stages(graph.graph)
    return graph


def quantise(graph: Graph, calibration: np.ndarray) -> Graph:
    """Quantise the inputs and weights of the wide products, with ranges from these clouds."""
    tools, onnx = onnx_module("onnxruntime.quantization"), onnx_module("onnx")
    wide = {w.name for w in graph.graph.initializer if min(w.dims or [0]) >= NARROWEST_QUANTISED}
    nodes = [n.name for n in graph.graph.node if n.op_type in PRODUCTS and n.input[1] in wide]
    if not nodes:
        raise Da3dError("This network has no layer wide enough to quantise. Omit --int8.")
    feeds = ({INPUT: cloud[None]} for cloud in calibration)
    with TemporaryDirectory() as folder, _quiet():
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(graph, source)
        tools.quantize_static(
            source,
            result,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=[*PRODUCTS, "Relu"],
            nodes_to_quantize=nodes + [n.name for n in graph.graph.node if n.op_type == "Relu"],
            activation_type=tools.QuantType.QUInt8,
            per_channel=True,
            # Full weights overflow on x86 without VNNI, where the file would fail unchecked.
            reduce_range=True,
            extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
        )
        return onnx.load(result)


def with_card(graph: Graph, card: ModelCard) -> bytes:
    """The file's content. What another program needs also stands outside the card."""
    preparation = asdict(card.preparation) | {"input_points": card.points}
    plain = {"classes": json.dumps(card.output_names), "preparation": json.dumps(preparation)}
    onnx_module("onnx").helper.set_model_props(graph, card_metadata(card) | plain)
    return graph.SerializeToString()


def _pool_in_two_stages(graph: Any) -> None:
    """ONNX Runtime pools (B, N, C) over N with vector code only if B is at least its threads.

    Pooling groups of points first gives it that, and makes one cloud's PointNet 3 times faster.
    """
    onnx = onnx_module("onnx")
    shapes = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in graph.value_info}
    axes = {w.name: onnx.numpy_helper.to_array(w) for w in graph.initializer if w.dims == [1]}
    for position, node in reversed(list(enumerate(graph.node))):
        if node.op_type not in ("ReduceMax", "ReduceMean") or axes.get(node.input[-1]) != 1:
            continue
        shape = shapes.get(node.input[0], [])
        if len(shape) != 3 or not all(shape[1:]) or shape[1] % (4 * POOLING_GROUPS):
            continue
        size, axis, grouped, pooled = (f"{node.name}_{n}" for n in ("size", "axis", "in", "out"))
        constants = {size: [0, POOLING_GROUPS, -1, shape[2]], axis: [2]}
        graph.initializer.extend(
            onnx.numpy_helper.from_array(np.array(value, np.int64), name)
            for name, value in constants.items()
        )
        make = onnx.helper.make_node
        graph.node.insert(position, make(node.op_type, [grouped, axis], [pooled], keepdims=0))
        graph.node.insert(position, make("Reshape", [node.input[0], size], [grouped]))
        node.input[0] = pooled


def _strip(graph: Any) -> None:
    """Drop the exporter's stack traces, which hold local paths and outweigh a small network."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _strip(attribute.g)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser warn of much that is no concern of a user's."""
    root = logging.getLogger()
    # With no handler there, the quantiser's first message would install one for good.
    level, placeholder = root.manager.disable, logging.NullHandler()
    root.addHandler(placeholder)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
        root.removeHandler(placeholder)
