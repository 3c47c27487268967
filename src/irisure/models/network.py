"""Runs one ONNX network on one core."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, Self

import numpy as np

# ONNX Runtime sends telemetry unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from irisure.arrays import FloatArray

onnxruntime.disable_telemetry_events()  # for Windows, and for programs that imported it first

_MAX_BATCH_VALUES = 40_000  # with more input values per call, the activations no longer fit in the CPU cache


@dataclass(frozen=True)
class NetworkSpec:
    """A network's entry in `bundle.json`: a square crop or a vector of named features."""

    input_size: int = 0  # pixels
    field_of_view: float = 0.0  # half the crop's width, in radii of its object
    feature_names: tuple[str, ...] = ()

    @classmethod
    def from_dict(cls, entry: Mapping[str, Any]) -> Self:
        names = tuple(map(str, entry.get("features", ())))
        return cls(int(entry.get("input_size", 0)), float(entry.get("field_of_view", 0)), names)

    def to_dict(self) -> dict[str, Any]:
        entry = {"input_size": self.input_size, "field_of_view": self.field_of_view, "features": self.feature_names}
        return {key: value for key, value in entry.items() if value}


class Network:
    def __init__(self, model: bytes, spec: NetworkSpec | None = None) -> None:
        options = onnxruntime.SessionOptions()
        # The networks are too small to gain from threads; batches use processes instead.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self.spec = spec or NetworkSpec()
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._output_names = [output.name for output in self._session.get_outputs()]
        self._has_batch_axis = self._session.get_inputs()[0].shape[0] != 1  # fixed to 1 in bundle format 1

    def run(self, inputs: Sequence[FloatArray]) -> list[tuple[FloatArray, ...]]:
        """Return the outputs for each of `inputs`, which have one shape. Neither has a batch axis."""
        batch_size = max(_MAX_BATCH_VALUES // inputs[0].size, 1) if inputs and self._has_batch_axis else 1
        outputs: list[tuple[FloatArray, ...]] = []
        for batch in batched(inputs, batch_size, strict=False):
            outputs += zip(*self._session.run(self._output_names, {"input": np.array(batch)}), strict=True)
        return outputs

    def __call__(self, values: FloatArray) -> tuple[FloatArray, ...]:
        return self.run([values])[0]
