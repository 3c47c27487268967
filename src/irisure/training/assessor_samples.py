"""Training samples of the assessors: the features of many segmentations, with their true errors."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from irisure.arrays import FloatArray
from irisure.assessment.assessor import create_mask_extractors
from irisure.assessment.fast_assessor import EyeEvidence, get_no_eye_reason
from irisure.assessment.features import assemble_features, list_feature_names
from irisure.assessment.pupil_assessor import create_pupil_extractors
from irisure.geometry.ellipse import Ellipse
from irisure.models.network import Network
from irisure.pipeline.cascade import collect_evidence
from irisure.pipeline.pupil_cascade import PupilSearch, predict_in_best_channel
from irisure.pipeline.search import CandidateSearch
from irisure.runs.result_record import ResultRecord
from irisure.segmentation.mahadeo import segment_mahadeo
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.segmentation.postprocessing import postprocess_candidates
from irisure.structures.candidate import Detection, EyeCandidate, EyeState, PupilPrediction
from irisure.structures.segmentation import Segmentation
from irisure.synthesis.error_injection import EyeParts, perturb_ellipse
from irisure.training.cases import load_external_segmentation, simulate_external_segmentation
from irisure.training.degraded_images import DegradedExample
from irisure.training.examples import Example
from irisure.training.sample_errors import ERROR_NAMES, measure_errors, measure_pupil_errors

type ExternalRecords = Mapping[Example, Sequence[ResultRecord]]  # other tools' results for each example's image
type SampleTable = dict[str, FloatArray]  # columns, with a row per sample
type _Row = dict[str, Any]

# Values of the column `origin`, as the model card shows them.
SINGLE_PASS, OWN, INJECTED, CLASSICAL, EXTERNAL = "single pass", "own", "injected errors", "classical", "other tool"
ALTERNATIVE = "further attempt"
IRIS_FEATURES = list_feature_names("difference", "candidate", "segmenter", "pupil", "pupil_difference", "shape")
PUPIL_FEATURES = list_feature_names("pupil", "pupil_difference")

_INJECTIONS_PER_CLEAN_IMAGE, _INJECTIONS_PER_DEGRADED_IMAGE = 8, 1
_CLASSICAL_PROBABILITY, _EXTERNAL_PROBABILITY = 0.03, 0.25  # for degraded images; clean images always get both


def create_table(rows: Sequence[_Row]) -> SampleTable:
    return {column: np.array([row[column] for row in rows]) for column in rows[0]} if rows else {}


def concatenate_tables(tables: Iterable[SampleTable]) -> SampleTable:
    tables = [table for table in tables if table]
    return {column: np.concatenate([table[column] for table in tables]) for column in tables[0]} if tables else {}


@dataclass(frozen=True)
class SampleGenerator:
    """Runs one set of networks. `is_unseen_dataset` says that they were trained without the examples' datasets."""

    search: CandidateSearch
    pupil: Network
    occlusion: Network
    external_records: ExternalRecords
    is_unseen_dataset: bool = False

    def generate_tables(self, images: Iterable[DegradedExample], rng: Generator) -> tuple[SampleTable, SampleTable]:
        """Return the samples of whole segmentations, and those of pupils alone."""
        iris_rows, pupil_rows = list[_Row](), list[_Row]()
        for image in images:
            (first,) = self.search.search_single_pass([image.example.pyramid])
            if image.example.aperture or image.example.pupil or image.example.eye_state != EyeState.OPEN_EYE:
                iris_rows += self._generate_iris_rows(image, first, rng)
                pupil_rows += self._generate_pupil_rows(image, first, rng)
        return create_table(iris_rows), create_table(pupil_rows)

    def _create_row(
        self, image: DegradedExample, origin: str, features: FloatArray, errors: Mapping[str, float]
    ) -> _Row:
        example = image.example
        return {
            "features": features.astype(np.float16),
            "errors": np.array([min(errors.get(name, math.nan), 1e4) for name in ERROR_NAMES], np.float16),
            "origin": origin,
            "dataset": example.dataset,
            "subject": example.subject,
            "truth_kind": example.truth_kind,
            "is_open_eye": example.eye_state == EyeState.OPEN_EYE,
            "is_degraded": image.is_degraded,
            "is_unseen_dataset": self.is_unseen_dataset,
        }

    def _generate_iris_rows(self, image: DegradedExample, first: EyeCandidate, rng: Generator) -> Iterator[_Row]:
        pyramid = image.example.pyramid
        candidates = {SINGLE_PASS: first, OWN: self.search.search_multiscale([pyramid], [first])[0]}
        references = []
        for origin, candidate in candidates.items():
            if not get_no_eye_reason(candidate):  # `no_eye` candidates never reach an assessor
                (eye,) = collect_evidence(self.pupil, [pyramid], [candidate])
                (segmentation,) = postprocess_candidates(self.occlusion, [pyramid], [candidate], [eye.pupil])
                references.append((eye, segmentation))
                yield self._create_iris_row(image, origin, eye, segmentation)
        for origin, external in self._generate_external(image, *references[-1], rng) if references else ():
            if external:
                yield self._create_iris_row(image, origin, references[rng.integers(len(references))][0], external)

    def _create_iris_row(
        self, image: DegradedExample, origin: str, eye: EyeEvidence, segmentation: Segmentation
    ) -> _Row:
        features = assemble_features(IRIS_FEATURES, create_mask_extractors(eye, segmentation))
        row = self._create_row(image, origin, features, measure_errors(segmentation, image.example))
        return row | {
            "eye_logit": np.float16(eye.candidate.eye_logit),
            "open_logit": np.float16(eye.candidate.open_logit),
        }

    def _generate_external(
        self, image: DegradedExample, eye: EyeEvidence, own: Segmentation, rng: Generator
    ) -> Iterator[tuple[str, Segmentation | None]]:
        """Yield (origin, segmentation) for every source other than our own networks."""
        example = image.example
        if example.eye_state != EyeState.OPEN_EYE and own.pupil:  # a tool with the same false positive
            parts = EyeParts(own.pupil, own.limbus, own.labels > 0, eye.candidate.detection.roll_degrees)
            yield INJECTED, simulate_external_segmentation(parts, example.pyramid.image, rng)
        elif example.pupil and example.iris and example.aperture and example.truth_kind != "pupil":
            parts = EyeParts(example.pupil, example.iris, example.aperture.image > 127, example.roll_degrees)
            for _ in range(_INJECTIONS_PER_DEGRADED_IMAGE if image.is_degraded else _INJECTIONS_PER_CLEAN_IMAGE):
                yield INJECTED, simulate_external_segmentation(parts, example.pyramid.image, rng)
            if not image.is_degraded or rng.random() < _CLASSICAL_PROBABILITY:
                yield CLASSICAL, segment_mahadeo(example.pyramid.image)
            # On a degraded image, a stored mask approximates the output of the same tool with a worse camera.
            for record in self.external_records.get(image.source, ()) if image.is_aligned else ():
                is_used = not image.is_degraded or rng.random() < _EXTERNAL_PROBABILITY
                if is_used and (external := load_external_segmentation(record, own.shape)):
                    yield from ((EXTERNAL, external), (EXTERNAL, fit_segmentation(external.usable)))

    def _generate_pupil_rows(self, image: DegradedExample, first: EyeCandidate, rng: Generator) -> Iterator[_Row]:
        example, search = image.example, PupilSearch(self.search)
        if example.eye_state == EyeState.OPEN_EYE and not example.pupil:
            return
        pyramids = [example.pyramid]
        starts = search.detect(pyramids)
        if example.eye_state != EyeState.OPEN_EYE or rng.random() < 0.3:
            starts += search.list_alternatives(pyramids, [first])[0]
        if (pupil := example.pupil) and example.eye_state != EyeState.NO_EYE and rng.random() < 0.4:
            # A tracked frame, whose score is that of the track's first detection.
            dx, dy = rng.normal(0, rng.choice((0.05, 0.8)) * pupil.a, 2).tolist()
            starts.append(Detection(pupil.x + dx, pupil.y + dy, pupil.a, 0, max(starts[0].score, rng.uniform(0, 4))))
        predictions = predict_in_best_channel(self.pupil, pyramids * len(starts), starts)
        for index, prediction in enumerate(predictions):
            yield self._create_pupil_row(image, ALTERNATIVE if index else OWN, prediction, prediction.ellipse)
        if pupil and example.eye_state == EyeState.OPEN_EYE and rng.random() < 0.4:
            yield self._create_pupil_row(
                image, INJECTED, predictions[0], perturb_ellipse(pupil, rng.choice((0.03, 0.17)), rng)
            )

    def _create_pupil_row(
        self, image: DegradedExample, origin: str, prediction: PupilPrediction, pupil: Ellipse
    ) -> _Row:
        features = assemble_features(PUPIL_FEATURES, create_pupil_extractors(prediction, pupil))
        return self._create_row(image, origin, features, measure_pupil_errors(pupil, image.example))
