"""The resumable training loop of the convolutional networks."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from irisure.arrays import FloatArray
from irisure.training.parallel import map_parallel

log = logging.getLogger(__name__)

type Sample = tuple[FloatArray, ...]  # the network's input, then its targets
type Sampler = Callable[[np.random.Generator], Sample]

IGNORE_INDEX = -100  # a class label that does not contribute to the loss
_CHUNK_STEPS = 8  # a worker generates the new samples of this many steps at once
_REPLAY_CHUNKS = 32
_CHECKPOINT_CHUNKS, _WARMUP_STEPS = 250, 60
_MIN_FULL_BATCH_STEPS = 2000
_ADAM_LEARNING_RATE = 4e-3
_MUON_LEARNING_RATE = 0.016  # step length, as a fraction of the weight's norm


@dataclass(frozen=True)
class Schedule:
    """Linear learning rate decay from `start_factor` to `end_factor` times the base rate, after a warmup."""

    step_count: int
    start_factor: float = 1.0
    end_factor: float = 0.0
    batch_size: int = 32
    reuse: int = 1  # how often a sample is used on average; a GPU trains faster than the cores generate samples
    frozen_norm_fraction: float = 0.0  # final fraction of the steps with frozen batch normalization statistics

    def scale(self, effort: float) -> Schedule:
        """Scale the number of samples. A short schedule gets more steps of smaller batches, which learn more."""
        step_count = self.step_count * effort
        divisor = 4 if step_count < _MIN_FULL_BATCH_STEPS and self.reuse >= 4 else 1
        return replace(self, step_count=max(8, round(step_count * divisor)), batch_size=self.batch_size // divisor)

    def get_rate_factor(self, step: int) -> float:
        decay = float(np.interp(step, (0, self.step_count), (self.start_factor, self.end_factor)))
        return decay * min(1, step / _WARMUP_STEPS)


class _Muon:
    """The Muon optimizer (Jordan et al. 2024) on weights of fixed norm.

    `torch.optim.Muon` accepts only matrices and computes in bfloat16, which most CPUs emulate.
    """

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = weights
        self.momenta = [torch.zeros_like(weight) for weight in weights]

    @torch.no_grad()
    def step(self, learning_rate: Tensor) -> None:
        for weight, momentum in zip(self.weights, self.momenta, strict=True):
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 0.1)
            update = weight.grad.lerp(momentum, 0.9).reshape(len(weight), -1)
            update = update / (update.norm() + 1e-12)
            for _ in range(4):  # Newton-Schulz iteration towards the nearest orthogonal matrix
                gram = update @ update.T
                polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                update = torch.addmm(update, polynomial, update, beta=3.4445)
            norm = weight.norm()
            weight -= update.view(weight.shape) * (learning_rate * norm / (update.norm() + 1e-12))
            weight *= norm / weight.norm()


class _Trainer:
    """Runs training steps on indices into a replay buffer. On a GPU the step is captured once as a CUDA graph."""

    def __init__(self, network: nn.Module, compute_loss: Callable[..., Tensor], batch_size: int) -> None:
        self.device = device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network, self._compute_loss = network, compute_loss
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # Convolutions without bias are followed by batch normalization, so their weights are scale-invariant.
        layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer.bias is None]
        self._muon = _Muon([layer.weight for layer in layers if layer.weight.requires_grad])
        muon_weights = set(self._muon.weights)
        weights = [weight for weight in network.parameters() if weight.requires_grad and weight not in muon_weights]
        self._rate = torch.zeros((), device=device)
        self._adam = torch.optim.AdamW(
            weights, self._rate, weight_decay=0.01, fused=True, capturable=device.type == "cuda"
        )
        self._indices = torch.zeros(batch_size, dtype=torch.long, device=device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self.buffers: list[Tensor] = []
        self.loss_sum = torch.zeros((), device=device)
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 0.02

    def get_state(self) -> dict[str, Any]:
        return {"network": self.network.state_dict(), "adam": self._adam.state_dict(), "momenta": self._muon.momenta}

    def load_state(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self._adam.load_state_dict(state["adam"])
        self._adam.param_groups[0].update(lr=self._rate, capturable=self.device.type == "cuda")
        self._muon.momenta = state["momenta"]

    def step(self, indices: Tensor, rate_factor: float, updates_norm: bool) -> None:
        if updates_norm != self.network.training:
            self.network.train(updates_norm)
            self._graph = None
        self._indices.copy_(indices)
        if self.device.type == "cuda" and not self._graph:
            self._graph = self._capture_step()
        self._rate.fill_(_ADAM_LEARNING_RATE * rate_factor)
        (self._graph.replay if self._graph else self._run_step)()

    def _capture_step(self) -> torch.cuda.CUDAGraph:
        torch.backends.cudnn.benchmark = True
        self._rate.zero_()  # capture needs warmup steps on another stream, which must not change the weights
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self._run_step()
        torch.cuda.current_stream().wait_stream(stream)
        self.network.zero_grad()
        with torch.cuda.graph(graph):
            self._run_step()
        return graph

    def _run_step(self) -> None:
        batch = (buffer[self._indices] for buffer in self.buffers)
        patches, *targets = (tensor.float() if tensor.is_floating_point() else tensor for tensor in batch)
        loss = self._compute_loss(
            self.network(patches[:, None].contiguous(memory_format=torch.channels_last)), *targets
        )
        self.network.zero_grad()
        loss.backward()
        self._adam.step()
        self._muon.step(self._rate * (_MUON_LEARNING_RATE / _ADAM_LEARNING_RATE))
        self.loss_sum += loss.detach()


def fit_network(
    network: nn.Module,
    sampler: Sampler,
    compute_loss: Callable[..., Tensor],
    schedule: Schedule,
    checkpoint_path: Path,
    seed: int,
) -> None:
    """Train `network` in place, resuming from `checkpoint_path` if it exists. Samples are seeded per chunk."""
    trainer, completed = _Trainer(network, compute_loss, schedule.batch_size), 0
    if checkpoint_path.exists():
        state = torch.load(checkpoint_path, map_location=trainer.device)
        trainer.load_state(state)
        completed = state["chunk"]
    chunk_count, chunk_size = (
        math.ceil(schedule.step_count / _CHUNK_STEPS),
        _CHUNK_STEPS * schedule.batch_size // schedule.reuse,
    )
    slot_count = _REPLAY_CHUNKS if schedule.reuse > 1 else 1
    # Statistics of small batches are noisy and blur the boundaries, so they are averaged slowly and then frozen.
    last_unfrozen_step = round(schedule.step_count * (1 - schedule.frozen_norm_fraction))

    def generate_chunk(index: int) -> list[Tensor]:
        rng = np.random.default_rng([seed, schedule.step_count, index])
        columns = map(np.stack, zip(*(sampler(rng) for _ in range(chunk_size)), strict=True))
        # float16 halves the transfer between processes, and the replay buffer.
        return [tensor.half() if tensor.is_floating_point() else tensor for tensor in map(torch.from_numpy, columns)]

    # After a resume, the replay buffer is refilled first.
    chunks = range(max(completed - slot_count + 1, 0), chunk_count) if completed < chunk_count else range(0)
    start_time, logged = time.monotonic(), completed
    for index, chunk in zip(chunks, map_parallel(generate_chunk, chunks, reserved_cores=1), strict=True):
        trainer.buffers = trainer.buffers or [
            tensor.new_zeros((slot_count * chunk_size, *tensor.shape[1:]), device=trainer.device) for tensor in chunk
        ]
        offset = index % slot_count * chunk_size
        for buffer, tensor in zip(trainer.buffers, chunk, strict=True):
            buffer[offset : offset + chunk_size] = tensor
        if index < completed:
            continue
        new = np.arange(offset, offset + chunk_size).reshape(_CHUNK_STEPS, -1)
        shape = (_CHUNK_STEPS, schedule.batch_size - new.shape[1])
        replayed = np.random.default_rng([seed, index]).integers(min(index + 1, slot_count) * chunk_size, size=shape)
        for step, indices in enumerate(
            torch.from_numpy(np.hstack([new, replayed])).to(trainer.device), index * _CHUNK_STEPS + 1
        ):
            trainer.step(indices, schedule.get_rate_factor(step), step <= last_unfrozen_step)
        if (index + 1) % _CHECKPOINT_CHUNKS == 0 or index + 1 == chunk_count:
            loss, elapsed = (
                float(trainer.loss_sum) / ((index + 1 - logged) * _CHUNK_STEPS),
                time.monotonic() - start_time,
            )
            log.info(
                "%s: %.0f%% in %.0f s, loss %.4f", checkpoint_path.stem, 100 * (index + 1) / chunk_count, elapsed, loss
            )
            trainer.loss_sum.zero_()
            logged = index + 1
            torch.save(trainer.get_state() | {"chunk": logged}, checkpoint_path.with_suffix(".part"))
            checkpoint_path.with_suffix(".part").replace(checkpoint_path)
    network.cpu().eval()
