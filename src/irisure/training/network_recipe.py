"""The schedules of the convolutional networks, and the loop that trains and exports them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from irisure.models.bundle import NETWORK_FILES, Bundle
from irisure.models.layout import CROP_SPECS
from irisure.models.network import Network
from irisure.pipeline.search import CandidateSearch
from irisure.training.detector_task import DetectorSampler, compute_detector_loss
from irisure.training.examples import Example
from irisure.training.fitting import Sampler, Schedule, fit_network
from irisure.training.networks import DetectorNetwork, OcclusionNetwork, PupilNetwork, SegmentationNetwork
from irisure.training.occlusion_task import OcclusionSampler, compute_occlusion_loss
from irisure.training.onnx_export import DynamicAxes, export_float, export_quantized, load_weights
from irisure.training.pupil_task import PupilSampler, compute_pupil_loss
from irisure.training.segmenter_task import SegmenterSampler, compute_segmenter_loss

# Self-training: the networks of each round generate the pseudo-labels of the next.
ROUNDS = (
    {"detector": Schedule(3000, 1, 0.05, 128, 4), "segmenter": Schedule(3500, 1, 0.05, 128, 4)},
    {"detector": Schedule(5000, 0.8, 0.05, 128, 4), "segmenter": Schedule(6000, 0.8, 0.1, 128, 4)},
    {
        "detector": Schedule(18000, 0.6, 0, 128, 4, 0.05),
        "segmenter": Schedule(32000, 0.5, 0, 128, 4, 0.05),
        "pupil": Schedule(30000, 0.8, 0, 256, 4, 0.05),
        "occlusion": Schedule(8000, 1, 0, 64, 4, 0.05),
    },
)
# From the weights of an earlier bundle, sized for a CPU. Its detector may have no pupil head, so that comes first.
WARM_START_ROUNDS = (
    {"detector": Schedule(3000, 0.25, 0, 32, 2, 0.1)},
    {
        "pupil": Schedule(12000, 0.5, 0, 64, 2, 0.05),
        "segmenter": Schedule(5600, 0.22, 0, 32, 2, 0.12),
        "occlusion": Schedule(3500, 0.5, 0, 32, 2, 0.1),
    },
)
# For the networks that are trained without some datasets, only to show the assessors an unseen camera.
FOLD_ROUND = {
    "detector": Schedule(3500, 1, 0, 128, 4),
    "segmenter": Schedule(4000, 1, 0, 128, 4),
    "pupil": Schedule(4000, 1, 0, 256, 4),
}


@dataclass(frozen=True)
class NetworkTask:
    create_network: Callable[[], nn.Module]
    create_sampler: Callable[[list[Example]], Sampler]
    compute_loss: Callable[..., Tensor]
    export_network: Callable[..., None]
    dynamic_axes: DynamicAxes = None


TASKS = {
    "detector": NetworkTask(
        DetectorNetwork, DetectorSampler, compute_detector_loss, export_quantized, {2: "height", 3: "width"}
    ),
    "segmenter": NetworkTask(SegmentationNetwork, SegmenterSampler, compute_segmenter_loss, export_quantized),
    # With so few channels or pixels, float32 is faster than int8.
    "pupil": NetworkTask(PupilNetwork, PupilSampler, compute_pupil_loss, export_float),
    "occlusion": NetworkTask(OcclusionNetwork, OcclusionSampler, compute_occlusion_loss, export_float),
}


@dataclass
class NetworkTrainer:
    """Trains one set of networks over several rounds, and exports them to `directory` after each."""

    directory: Path
    checkpoint_directory: Path
    seed: int
    effort: float
    base: Bundle | None = None  # whose weights start the training
    frozen_modules: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by network
    networks: dict[str, nn.Module] = field(default_factory=dict)

    def train_round(self, schedules: Mapping[str, Schedule], examples: list[Example], round_name: str) -> None:
        self.directory.mkdir(exist_ok=True)
        for name, schedule in schedules.items():
            task, path = TASKS[name], self.directory / NETWORK_FILES[name]
            sampler = task.create_sampler(examples)
            if name not in self.networks:
                torch.manual_seed(self.seed)
                self.networks[name] = task.create_network()
                if self.base and name in self.base.specs:
                    load_weights(self.networks[name], self.base.directory / path.name, sampler)
                for module in self.frozen_modules.get(name, ()):
                    self.networks[name].get_submodule(module).requires_grad_(False)
            checkpoint = self.checkpoint_directory / f"{path.stem}-{round_name}.pt"
            fit_network(
                self.networks[name], sampler, task.compute_loss, schedule.scale(self.effort), checkpoint, self.seed
            )
            task.export_network(self.networks[name], sampler, path, task.dynamic_axes)

    def load_network(self, name: str) -> Network:
        if self.base and name not in self.networks:
            return getattr(self.base, name)
        return Network((self.directory / NETWORK_FILES[name]).read_bytes(), CROP_SPECS[name])

    def load_search(self) -> CandidateSearch:
        return CandidateSearch(self.load_network("detector"), self.load_network("segmenter"))
