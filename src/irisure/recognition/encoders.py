"""Encodes a normalized iris as an iris code, with learned filters or a log-Gabor filter."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from irisure.arrays import FloatArray, Mask
from irisure.errors import IrisureError
from irisure.models.network import Network
from irisure.recognition.codes import ANGLE_COUNT, BITS_PER_ANGLE, Codes, EncoderInfo, pack_code
from irisure.recognition.normalization import COLUMNS, NormalizedIris, compute_texture

# Increment after any change to normalization, filters or packing, so that older templates are rejected.
CODE_VERSION = 1
LEARNED, LOG_GABOR = "learned", "log-gabor"
DEFAULT_ENCODER = Path(__file__).parents[1] / "models" / "encoder"
WEIGHTS_FILE, METADATA_FILE = "encoder.onnx", "encoder.json"
FRAGILE_BIT_THRESHOLD = 0.4  # fraction of the typical response; weaker responses flip easily and are masked
_WAVELENGTH = 12  # in columns of the 256-column input
_BANDWIDTH = 0.5  # sigma divided by the center frequency
_LOG_GABOR_IMPOSTOR_STD = 0.043


@dataclass(frozen=True, eq=False)
class Encoder:
    info: EncoderInfo
    compute_bits: Callable[[NormalizedIris], tuple[Mask, Mask]]  # bits and mask, as `pack_code` takes them

    def __call__(self, normalized_iris: NormalizedIris) -> Codes:
        return pack_code(*self.compute_bits(normalized_iris))


type EncoderSource = str | os.PathLike[str] | Encoder | None


def load_encoder(source: EncoderSource = None) -> Encoder:
    """Load `learned` (the default), `log-gabor`, or a directory written by `irisure train-encoder`."""
    if isinstance(source, Encoder):
        return source
    if source == LOG_GABOR:
        fingerprint = _compute_fingerprint(f"{LOG_GABOR} {_WAVELENGTH} {_BANDWIDTH}".encode())
        return Encoder(EncoderInfo(LOG_GABOR, fingerprint, _LOG_GABOR_IMPOSTOR_STD), _compute_log_gabor_bits)
    directory = DEFAULT_ENCODER if source is None or source == LEARNED else Path(source)
    try:
        return _load_learned_encoder(directory, (directory / METADATA_FILE).read_bytes())
    except OSError as error:
        cause = f"not `{LEARNED}`, `{LOG_GABOR}` or an encoder directory ({error.filename}: {error.strerror})"
        raise IrisureError(f"{source or directory}: {cause}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise IrisureError(f"{directory / METADATA_FILE}: damaged ({error!r})") from error


def create_learned_encoder(weights: bytes, impostor_std: float) -> Encoder:
    info = EncoderInfo(LEARNED, _compute_fingerprint(weights), impostor_std)
    return Encoder(info, partial(_compute_learned_bits, Network(weights)))


def write_encoder_metadata(directory: Path, info: EncoderInfo, training: dict[str, Any]) -> None:
    metadata = {"fingerprint": info.fingerprint, "spread": info.impostor_std, "training": training}
    (directory / METADATA_FILE).write_text(json.dumps(metadata, indent=1) + "\n", encoding="utf-8")


@lru_cache(maxsize=4)
def _load_learned_encoder(directory: Path, metadata_json: bytes) -> Encoder:
    metadata, weights = json.loads(metadata_json), (directory / WEIGHTS_FILE).read_bytes()
    if _compute_fingerprint(weights) != metadata["fingerprint"]:
        cause = "the file is damaged, or was made for another version of irisure"
        raise IrisureError(f"{directory / WEIGHTS_FILE}: does not match its fingerprint in {METADATA_FILE}; {cause}")
    return create_learned_encoder(weights, float(metadata["spread"]))


def _compute_fingerprint(parameters: bytes) -> str:
    return hashlib.sha256(b"%d " % CODE_VERSION + parameters).hexdigest()[:16]


def _compute_learned_bits(network: Network, normalized_iris: NormalizedIris) -> tuple[Mask, Mask]:
    (responses,) = network(compute_texture(*normalized_iris.downsample()))
    return responses > 0, np.abs(responses) > FRAGILE_BIT_THRESHOLD


def _compute_log_gabor_bits(normalized_iris: NormalizedIris) -> tuple[Mask, Mask]:
    """Quantize the phase of a 1-D log-Gabor filter to two bits, along each of 16 radial bands."""
    gray, usable_fraction = normalized_iris.downsample()
    usable_fraction = _resize_to_bands(compute_texture(gray, usable_fraction)[1], COLUMNS)
    gray, usable = _resize_to_bands(gray, COLUMNS), usable_fraction == 1
    band_means = (gray * usable).sum(axis=1, keepdims=True) / np.maximum(usable.sum(axis=1, keepdims=True), 1)
    frequencies = np.arange(1, COLUMNS // 2)
    gains = np.zeros(COLUMNS)
    gains[frequencies] = np.exp(-(np.log(frequencies * _WAVELENGTH / COLUMNS) ** 2) / (2 * np.log(_BANDWIDTH) ** 2))
    responses = np.fft.ifft(np.fft.fft(np.where(usable, gray, band_means)) * gains)[:, :: COLUMNS // ANGLE_COUNT]
    mask = _resize_to_bands(usable_fraction, ANGLE_COUNT) == 1
    return np.vstack([responses.real, responses.imag]) > 0, np.tile(mask, (2, 1))


def _resize_to_bands(values: FloatArray, column_count: int) -> FloatArray:
    return cv2.resize(values, (column_count, BITS_PER_ANGLE // 2), interpolation=cv2.INTER_AREA)
