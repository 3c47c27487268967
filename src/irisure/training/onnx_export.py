"""Exports networks to ONNX in float32 or int8, and loads their weights back."""

import logging
import tempfile
import warnings
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

import irisure.models.network  # noqa: F401 (disables telemetry, so it must be the first to import ONNX Runtime)
from irisure.arrays import FloatArray
from irisure.training.fitting import Sampler

type DynamicAxes = dict[int, str] | None  # names of the input's variable-length axes other than the batch axis

_CALIBRATION_SAMPLE_COUNT = 200


def export_onnx(network: nn.Module, example_input: Tensor, path: Path, dynamic_axes: DynamicAxes = None) -> None:
    with warnings.catch_warnings():
        # The TorchScript exporter is deprecated, but the dynamo exporter writes source paths into the model.
        warnings.simplefilter("ignore", DeprecationWarning)
        axes = {"input": {0: "batch", **(dynamic_axes or {})}}
        network.eval()
        torch.onnx.export(
            network, (example_input,), path, input_names=["input"], dynamic_axes=axes, opset_version=17, dynamo=False
        )


class _CalibrationReader:
    """Implements ONNX Runtime's `CalibrationDataReader` protocol."""

    def __init__(self, patches: Iterable[FloatArray]) -> None:
        self._feeds = ({"input": patch[None, None]} for patch in patches)

    def get_next(self) -> dict[str, FloatArray] | None:
        return next(self._feeds, None)


def export_float(network: nn.Module, sampler: Sampler, path: Path, dynamic_axes: DynamicAxes = None) -> None:
    """Export in float32, with the input shape of the samples from `sampler`."""
    patch = sampler(np.random.default_rng(0))[0]
    export_onnx(network, torch.from_numpy(patch)[None, None], path, dynamic_axes)


def export_quantized(network: nn.Module, sampler: Sampler, path: Path, dynamic_axes: DynamicAxes = None) -> None:
    """Export with static int8 quantization, calibrated on samples from `sampler`.

    The first layer stays in float32, which is faster for one input channel. So do the heads (submodules whose names
    end in `head`), whose outputs must be continuous.
    """
    from onnxruntime.quantization import QuantType, quantize_static

    rng = np.random.default_rng(0)
    patches = [sampler(rng)[0] for _ in range(_CALIBRATION_SAMPLE_COUNT)]
    with tempfile.TemporaryDirectory() as temporary_directory:
        float_path = Path(temporary_directory, path.name)
        export_float(network, sampler, float_path, dynamic_axes)
        nodes, head_outputs = onnx.load(float_path).graph.node, set[str]()
        excluded_nodes = [node.name for node in nodes if node.op_type in ("Conv", "Relu")][:2]
        for node in nodes:
            if "head/" in node.name or head_outputs.intersection(node.input):
                head_outputs.update(node.output)
                excluded_nodes.append(node.name)
        logging.disable(logging.WARNING)  # the quantizer recommends preprocessing that the exporter has already done
        try:
            quantize_static(
                float_path,
                path,
                _CalibrationReader(patches),
                op_types_to_quantize=["Conv", "Relu", "Add", "Resize"],
                nodes_to_exclude=excluded_nodes,
                activation_type=QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,  # full 8-bit weights overflow the accumulators of x86 CPUs without VNNI
            )
        finally:
            logging.disable(logging.NOTSET)


def read_initializers(path: Path) -> dict[str, Tensor]:
    initializers = onnx.load(path, load_external_data=False).graph.initializer
    return {value.name: torch.from_numpy(onnx.numpy_helper.to_array(value).copy()) for value in initializers}


def load_weights(network: nn.Module, path: Path, sampler: Sampler) -> None:
    """Load an exported model into `network`. Layers and output channels that the model lacks keep their weights.

    The export folded each batch normalization into its convolution. It is restored with statistics from `sampler`.
    """
    graph = onnx.load(path, load_external_data=False).graph
    arrays = {initializer.name: onnx.numpy_helper.to_array(initializer) for initializer in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in arrays:  # one scale per output channel
            arrays[node.output[0]] = (arrays[node.input[0]].T * arrays[node.input[1]]).T
    norms = {
        block[0]: block[1]
        for block in network.modules()
        if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d)
    }
    for node in graph.node:
        if node.op_type in ("Conv", "ConvTranspose", "Gemm"):
            weight, bias = (torch.from_numpy(np.array(arrays[name], np.float32)) for name in node.input[1:])
            layer = network.get_submodule(_get_module_name(node.name))
            layer.get_parameter("weight").data[: len(weight)] = weight
            norms.get(layer, layer).get_parameter("bias").data[: len(bias)] = bias
    rng = np.random.default_rng(0)
    patches = torch.from_numpy(np.stack([sampler(rng)[0] for _ in range(_CALIBRATION_SAMPLE_COUNT)]))
    hooks = [norm.register_forward_pre_hook(_restore_statistics) for norm in norms.values()]
    with torch.no_grad():
        network.eval()(patches[:, None])
    for hook in hooks:
        hook.remove()


def _restore_statistics(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    """Set the running statistics to those of `inputs`, and the affine parameters so that the output is unchanged."""
    variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
    norm.get_buffer("running_mean").copy_(mean)
    norm.get_buffer("running_var").copy_(variance)
    norm.get_parameter("weight").copy_((variance + 1e-5).sqrt())
    norm.get_parameter("bias").add_(mean)


def _get_module_name(node_name: str) -> str:
    """Convert an ONNX node name such as `/up.0/mix/mix.0/Conv` to its submodule name, `up.0.mix.0`."""
    return ".".join(scope for scope, inner in pairwise(node_name.split("/")[1:]) if not inner.startswith(f"{scope}."))
