"""A bundle is a directory of ONNX networks, a JSON index of their checksums and thresholds, and a model card."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from irisure.errors import IrisureError
from irisure.models.calibration import Calibration
from irisure.models.network import Network, NetworkSpec
from irisure.structures.options import Target

FORMAT_VERSION = 2
DEFAULT_BUNDLE = Path(__file__).parent / "default"
SYNTHETIC = "synthetic"  # the name of the built-in bundle that was trained on rendered images alone
SYNTHETIC_BUNDLE = Path(__file__).parent / SYNTHETIC
SYNTHETIC_ORIGIN_KEY = "synthetic_origin"  # in a bundle's training record and in a run's settings
NETWORK_FILES = {
    "detector": "locator.onnx",
    "segmenter": "outliner.onnx",
    "occlusion": "cover.onnx",
    "fast_assessor": "screen.onnx",
    "assessor": "assessor.onnx",
    "pupil": "pupil.onnx",
    "pupil_assessor": "pupil_assessor.onnx",
}
_OPTIONAL_NETWORKS = ("pupil", "pupil_assessor")  # bundles from format 1 have no pupil stage
_INDEX_FILE = "bundle.json"
_FORMAT_1_SPECS = Path(__file__).parent / "format1.json"  # format 1 does not store its networks' inputs


@dataclass(frozen=True)
class Thresholds:
    accept: float  # the `p_correct` from which a result is accepted
    early_exit: float  # the `p_correct` from which one forward pass is enough
    # The search picks the most eye-like location, so the logit of an eye is too high. Less this, it caps `p_correct`.
    eye_margin: float = 4.6

    @classmethod
    def from_dict(cls, entry: Mapping[str, float]) -> Self:
        return cls(float(entry["accept"]), float(entry["settle"]), float(entry.get("eye_margin", cls.eye_margin)))

    def to_dict(self) -> dict[str, float]:
        return {"accept": self.accept, "settle": self.early_exit, "eye_margin": self.eye_margin}


@dataclass(frozen=True, eq=False)
class SegmentationNetworks:
    """The part of a bundle that exists before its assessor is trained."""

    detector: Network
    segmenter: Network
    occlusion: Network
    fast_assessor: Network
    pupil: Network | None
    pupil_assessor: Network | None
    thresholds: Thresholds


@dataclass(frozen=True, eq=False)
class Bundle(SegmentationNetworks):
    assessor: Network
    fingerprint: str
    calibrations: tuple[Calibration, ...]  # each applies to the output of the previous one for its target
    directory: Path
    has_synthetic_origin: bool  # trained on rendered images, then at most adapted to the user's own data

    def get_origin_record(self) -> dict[str, bool]:
        """Return the entries that a run or a derived bundle stores, so that no default brings in other weights."""
        return {SYNTHETIC_ORIGIN_KEY: True} if self.has_synthetic_origin else {}

    def get_calibrations(self, target: Target) -> list[Calibration]:
        return [calibration for calibration in self.calibrations if calibration.target == target]

    def get_accept_threshold(self, target: Target) -> float:
        """Return the `p_correct` from which the final verdict is `accept`."""
        calibrations = self.get_calibrations(target)
        return calibrations[-1].accept if calibrations else self.thresholds.accept

    @property
    def accept_threshold(self) -> float:
        return self.get_accept_threshold(Target.ALL)

    @property
    def specs(self) -> dict[str, NetworkSpec]:
        return {name: network.spec for name in NETWORK_FILES if (network := getattr(self, name))}


type BundleSource = str | os.PathLike[str] | Bundle | None


def is_built_in_name(source: str | os.PathLike[str]) -> bool:
    """A bundle of that name in the working directory takes precedence."""
    return os.fspath(source) == SYNTHETIC and not Path(source, _INDEX_FILE).exists()


def load_bundle(source: BundleSource = None) -> Bundle:
    """Load the bundle in the directory `source`, `synthetic`, or the default. It is cached while it is unchanged."""
    if isinstance(source, Bundle):
        return source
    directory = DEFAULT_BUNDLE if source is None else SYNTHETIC_BUNDLE if is_built_in_name(source) else Path(source)
    try:
        return _load_cached(directory, (directory / _INDEX_FILE).read_bytes())
    except OSError as error:
        raise IrisureError(f"{directory}: not a complete bundle ({error.filename}: {error.strerror})") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise IrisureError(f"{directory / _INDEX_FILE}: damaged ({error!r})") from error


@lru_cache(maxsize=4)
def _load_cached(directory: Path, index_bytes: bytes) -> Bundle:
    index = json.loads(index_bytes)
    if (version := index["format_version"]) not in range(1, FORMAT_VERSION + 1):
        raise IrisureError(f"{directory}: has bundle format {version}; this irisure reads 1 to {FORMAT_VERSION}")
    specs = json.loads(_FORMAT_1_SPECS.read_bytes()) if version == 1 else index["networks"]
    networks: dict[str, Any] = dict.fromkeys(_OPTIONAL_NETWORKS)
    for name, file_name in NETWORK_FILES.items():
        if name in _OPTIONAL_NETWORKS and file_name not in specs:
            continue
        model = (directory / file_name).read_bytes()
        if _compute_digest(model) != index["sha256"][file_name]:
            cause = f"does not match its SHA-256 in {_INDEX_FILE}; the file is damaged or was replaced"
            raise IrisureError(f"{directory / file_name}: {cause}")
        networks[name] = Network(model, NetworkSpec.from_dict(specs[file_name]))
    calibrations = [index.get("calibration")] if version == 1 else index.get("calibrations", ())
    return Bundle(
        **networks,
        thresholds=Thresholds.from_dict(index["thresholds"]),
        fingerprint=_compute_digest(index_bytes)[:16],
        calibrations=tuple(map(Calibration.from_dict, filter(None, calibrations))),
        directory=directory,
        has_synthetic_origin=bool(index.get("training", {}).get(SYNTHETIC_ORIGIN_KEY)),
    )


def copy_networks(bundle: Bundle, directory: Path) -> str:
    """Copy the networks of `bundle` into `directory`, and return the text of its model card."""
    directory.mkdir(parents=True, exist_ok=True)
    for name in bundle.specs:
        shutil.copyfile(bundle.directory / NETWORK_FILES[name], directory / NETWORK_FILES[name])
    card = bundle.directory / "card.md"
    return card.read_text(encoding="utf-8") if card.exists() else ""


def write_index(
    directory: Path,
    specs: Mapping[str, NetworkSpec],
    thresholds: Thresholds,
    training: Mapping[str, Any],
    calibrations: Sequence[Calibration] = (),
) -> None:
    """Write `bundle.json` for the networks in `directory`. `specs` has the keys of `NETWORK_FILES`."""
    files = {NETWORK_FILES[name]: spec for name, spec in specs.items()}
    index = {
        "format_version": FORMAT_VERSION,
        "sha256": {name: _compute_digest((directory / name).read_bytes()) for name in files},
        "thresholds": thresholds.to_dict(),
        "training": training,
        "networks": {name: spec.to_dict() for name, spec in files.items()},
    }
    if calibrations:
        index["calibrations"] = [calibration.to_dict() for calibration in calibrations]
    (directory / _INDEX_FILE).write_text(json.dumps(index, indent=1) + "\n", encoding="utf-8")


def _compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
