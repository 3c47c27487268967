"""The pipeline: decoded images in, results out. Every stage takes and returns lists, and no file is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, cast

from irisure.assessment.assessor import apply_calibrations, assess_segmentations
from irisure.assessment.fast_assessor import ScoredCandidate
from irisure.errors import ChoiceError
from irisure.geometry.ellipse import Ellipse, validate_ellipse
from irisure.geometry.masks import compute_iou
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.bundle import Bundle, BundleSource, load_bundle
from irisure.models.calibration import Calibration
from irisure.pipeline.batching import apply_to_groups, apply_where
from irisure.pipeline.cascade import Cascade, can_exit_early, is_false_detection
from irisure.pipeline.iris_following import IrisFollower, IrisState
from irisure.pipeline.pupil_cascade import PupilSearch, ScoredPupil, get_pupil_detection
from irisure.pipeline.pupil_pipeline import PupilPipeline
from irisure.pipeline.pupil_verification import PupilVerifier
from irisure.pipeline.result import Result, select_best_result
from irisure.pipeline.roi_search import NOT_FOUND, RoiCascade, RoiPupilCascade, uncrop_segmentation
from irisure.pipeline.search import Pyramids
from irisure.segmentation.external_pupil import add_predicted_iris, list_pupil_interpretations
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.segmentation.postprocessing import postprocess_candidates
from irisure.structures.candidate import Detection
from irisure.structures.external_mask import ExternalMask
from irisure.structures.image import DecodedImage
from irisure.structures.options import Assessor, Method, Target
from irisure.structures.segmentation import Segmentation, remove_iris
from irisure.verdict import ERROR_CLASSES, Assessment, Reason, Verdict, is_located

type TrackState = IrisState | ScoredPupil | None
type Images = Sequence[DecodedImage]

_EMPTY_MASK = Assessment(Verdict.REJECT, 0.0, 0.0, Reason.MASK_EMPTY)
_FULL_MASK_FRACTION = 0.98  # a disc that spans the image covers less
_SAME_MASK_IOU = 0.98
_SAME_ELLIPSE_DISTANCE = 0.1  # pixels
_TYPICAL_IRIS_PUPIL_RATIO = 2.5
_PROMISING_PROBABILITY = 0.7  # of the fast assessor; from here the full one may accept
_CLEAR_PROBABILITY = 0.95
_KNOWN_EYE_SCORE = 2.0  # replaces the detector's logit where another frame shows the eye


class _TrackedEye(NamedTuple):
    result: Result
    eye: ScoredCandidate


@dataclass(frozen=True)
class IrisPipeline:
    """Segments and assesses batches of images. It is immutable, so threads can share it."""

    bundle: Bundle
    method: Method = Method.AUTO
    assessor: Assessor = Assessor.AUTO
    target: Target = Target.ALL
    is_thorough: bool = True

    def __post_init__(self) -> None:
        if self.assessor == Assessor.MAHADEO and self.target != Target.ALL:
            raise ChoiceError(f"assessor 'mahadeo' grades only whole segmentations, but target is '{self.target}'")

    @classmethod
    def load(
        cls, model: BundleSource = None, method: str = "auto", assessor: str = "auto", target: str = "all"
    ) -> Self:
        return cls(load_bundle(model), Method(method), Assessor(assessor), Target(target))

    @property
    def accept_threshold(self) -> float:
        return self.bundle.get_accept_threshold(self.target)

    @cached_property
    def quick(self) -> IrisPipeline:
        """This pipeline without the finer scales and the retries, for the frames after one where they failed."""
        return replace(self, is_thorough=False)

    @cached_property
    def _calibrations(self) -> list[Calibration]:
        return self.bundle.get_calibrations(self.target)

    @cached_property
    def _cascade(self) -> Cascade:
        return RoiCascade(self.bundle, self.target, self.is_thorough)

    @cached_property
    def _pupil_pipeline(self) -> PupilPipeline | None:
        """None for another target, and for a bundle without a pupil stage, which finds the pupil with its iris."""
        bundle = self.bundle
        if self.target != Target.PUPIL or not (bundle.pupil and bundle.pupil_assessor):
            return None
        search, verifier = PupilSearch(self._cascade.search), PupilVerifier(self._cascade.search, bundle)
        cascade = RoiPupilCascade(
            search, bundle.pupil, bundle.pupil_assessor, bundle.thresholds, verifier, self.is_thorough
        )
        return PupilPipeline(cascade, self._calibrations)

    @property
    def uses_pupil_stage(self) -> bool:
        """Whether pupils are found without their iris."""
        return self._pupil_pipeline is not None

    def segment(self, images: Images) -> list[Result]:
        """Segment one eye in each image, or in its `roi`."""
        if self.method != Method.AUTO:
            return self._segment_classically(images)
        if self._pupil_pipeline:
            return [result for result, _ in self._pupil_pipeline.track(images, [None] * len(images))]
        pyramids = _build_pyramids(images)
        return self._finalize(images, pyramids, self._cascade.find_eyes(pyramids))

    def segment_both(self, images: Images) -> list[tuple[Result, Result]]:
        """Segment both eyes, from left to right in each image. A single eye comes first, followed by `no_eye`."""
        pyramids = _build_pyramids(images)
        pairs = self._cascade.find_pairs(pyramids)
        groups = [sorted(filter(None, pair), key=lambda eye: eye.candidate.prediction.iris.x) for pair in pairs]
        return [
            (results[0], results[1] if len(results) > 1 else Result.create(NOT_FOUND, image))
            for image, results in zip(images, apply_to_groups(self._finalize, groups, images, pyramids), strict=True)
        ]

    def track(self, images: Images, previous: Sequence[TrackState]) -> list[tuple[Result, TrackState]]:
        """Segment one frame of each track. Pass each returned state as `previous` with the track's next frame."""
        if self.method != Method.AUTO:
            return [(result, None) for result in self.segment(images)]
        if self._pupil_pipeline:
            return list(self._pupil_pipeline.track(images, cast("Sequence[ScoredPupil | None]", previous)))
        pyramids, states = _build_pyramids(images), cast("Sequence[IrisState | None]", previous)
        followed = apply_where(states, [None] * len(images), self._follow_eyes, images, pyramids, states)
        found = apply_where(map(self._needs_search, followed), followed, self._search_frames, images, pyramids)
        create_state, tracked = (
            IrisFollower(self._cascade).create_state,
            map(_select_tracked, followed, found, strict=True),
        )
        # A lost eye's position remains a start for later frames.
        return [
            (result, create_state(eye) if is_located(result) else last and IrisState(last.candidate))
            for (result, eye), last in zip(tracked, states, strict=True)
        ]

    def segment_from(self, images: Images, references: Sequence[Segmentation]) -> list[Result]:
        """Segment each image at the position, size and roll of its reference, without a search."""
        pyramids, cascade = _build_pyramids(images), self._cascade
        ellipses = (reference.outer_ellipse for reference in references)
        if self.target == Target.PUPIL and not self._pupil_pipeline:
            ellipses = (pupil.scale(_TYPICAL_IRIS_PUPIL_RATIO) for pupil in ellipses)
        starts = [
            Detection(ellipse.x, ellipse.y, ellipse.a, reference.roll_degrees, _KNOWN_EYE_SCORE)
            for ellipse, reference in zip(ellipses, references, strict=True)
        ]
        if self._pupil_pipeline:
            return self._pupil_pipeline.segment_at(images, pyramids, starts)
        eyes = cascade.score(pyramids, cascade.search.augment(pyramids, cascade.search.predict(pyramids, starts)))
        return list(map(self._finish_result, self._postprocess(images, pyramids, eyes)))

    def assess(self, images: Images, segmentations: Sequence[Sequence[Segmentation]]) -> list[list[Result]]:
        """Assess any number of segmentations of each image."""
        pyramids = _build_pyramids(images)
        own = self._find_own_eyes(pyramids, [bool(group) and self._needs_reference for group in segmentations])
        return apply_to_groups(self._assess_external, segmentations, images, pyramids, own)

    def select(
        self, images: Images, masks: Sequence[Sequence[ExternalMask]], include_own: bool = False
    ) -> list[Result]:
        """Return the best mask of each image, with its index as `source`. Our own segmentation has the last index."""
        pyramids = _build_pyramids(images)
        own = self._find_own_eyes(
            pyramids, [self._needs_reference or (include_own and not self._pupil_pipeline)] * len(images)
        )
        groups = apply_to_groups(self._assess_masks, masks, images, pyramids, own)
        if include_own:
            eyes = [eye for eye in own if eye]
            own_results = self._finalize(images, pyramids, eyes) if eyes else self.segment(images)
            groups = [[*group, result] for group, result in zip(groups, own_results, strict=True)]
        return list(map(select_best_result, groups))

    def _follow_eyes(self, images: Images, pyramids: Pyramids, states: Sequence[IrisState]) -> list[_TrackedEye | None]:
        follower = IrisFollower(self._cascade)
        eyes, thresholds = follower.follow(pyramids, states), [follower.early_exit_threshold] * len(images)
        results = apply_where(eyes, [None] * len(eyes), self._postprocess, images, pyramids, eyes, thresholds)
        return [
            _TrackedEye(self._finish_result(_drop_false_detection(result, eye)), eye) if result and eye else None
            for result, eye in zip(results, eyes, strict=True)
        ]

    def _needs_search(self, followed: _TrackedEye | None) -> bool:
        if not (followed and is_located(followed.result)):
            return True
        return self.is_thorough and followed.result.verdict != Verdict.ACCEPT

    def _search_frames(self, images: Images, pyramids: Pyramids) -> list[_TrackedEye]:
        eyes = self._cascade.find_eyes(pyramids)
        results = map(_drop_false_detection, self._finalize(images, pyramids, eyes), eyes, strict=True)
        return list(map(_TrackedEye, results, eyes, strict=True))

    @property
    def _needs_reference(self) -> bool:
        return self.assessor == Assessor.AUTO and not self._pupil_pipeline

    def _find_own_eyes(self, pyramids: Pyramids, selected: Sequence[bool]) -> list[ScoredCandidate | None]:
        return apply_where(selected, [None] * len(pyramids), self._cascade.find_eyes, pyramids)

    def _segment_classically(self, images: Images) -> list[Result]:
        regions = [image.search_region for image in images]
        if self.method == Method.HU:
            from irisure.segmentation.hu import segment_hu  # slow to import

            segmentations = [segment_hu(image.pixels[roi.slices]) for image, roi in zip(images, regions, strict=True)]
        else:
            from irisure.segmentation.mahadeo import segment_mahadeo

            segmentations = [
                segment_mahadeo(image.gray[roi.slices]) for image, roi in zip(images, regions, strict=True)
            ]
        segmentations = [
            uncrop_segmentation(segmentation, image.roi, image.gray.shape)
            if segmentation and image.roi
            else segmentation
            for segmentation, image in zip(segmentations, images, strict=True)
        ]
        groups = self.assess(images, [[segmentation] if segmentation else [] for segmentation in segmentations])
        results = (g[0] if g else Result.create(NOT_FOUND, image) for image, g in zip(images, groups, strict=True))
        return [replace(r, segmentation=None) if r.verdict == Verdict.NO_EYE else r for r in results]

    def _finalize(self, images: Images, pyramids: Pyramids, eyes: Sequence[ScoredCandidate]) -> list[Result]:
        """Postprocess and assess our own candidates, and retry those with a rejected boundary."""
        if self._pupil_pipeline:
            missing = [Result.create(eye.assessment, image) for eye, image in zip(eyes, images, strict=True)]
            starts = [get_pupil_detection(eye.candidate) for eye in eyes]
            selected = (eye.has_open_eye for eye in eyes)
            return apply_where(selected, missing, self._pupil_pipeline.segment_at, images, pyramids, starts)
        results = self._postprocess(images, pyramids, eyes)
        selected = (
            self.is_thorough and result.reason in ERROR_CLASSES and self._cascade.is_probable_eye(eye.candidate)
            for result, eye in zip(results, eyes, strict=True)
        )
        results = apply_where(selected, results, self._retry, images, pyramids, eyes, results)
        return [
            self._finish_result(_drop_false_detection(result, eye) if result.decoded_image.roi else result)
            for result, eye in zip(results, eyes, strict=True)
        ]

    def _finish_result(self, result: Result) -> Result:
        roi, segmentation = result.decoded_image.roi, result.segmentation
        if roi and segmentation and not roi.contains(segmentation.outer_ellipse.center):  # a retry or a track left it
            return Result.create(NOT_FOUND, result.decoded_image)
        if self.target == Target.PUPIL and result.segmentation:
            result = replace(result, segmentation=remove_iris(result.segmentation))
        return apply_calibrations(result, self._calibrations)

    def _retry(
        self, images: Images, pyramids: Pyramids, eyes: Sequence[ScoredCandidate], rejected: Sequence[Result]
    ) -> list[Result]:
        candidates = self._cascade.search.retry(pyramids, [eye.candidate for eye in eyes])
        scored = [
            [other for other in group if other.confidence > min(eye.confidence, _PROMISING_PROBABILITY)]
            for group, eye in zip(apply_to_groups(self._cascade.score, candidates, pyramids), eyes, strict=True)
        ]
        groups = zip(rejected, apply_to_groups(self._postprocess, scored, images, pyramids), strict=True)
        return [replace(select_best_result([first, *alternatives]), source=None) for first, alternatives in groups]

    def _postprocess(
        self, images: Images, pyramids: Pyramids, eyes: Sequence[ScoredCandidate], thresholds: Sequence[float] = ()
    ) -> list[Result]:
        """The fast assessor's verdict is final from each eye's early-exit threshold, by default the bundle's."""

        def postprocess(pyramids: Pyramids, eyes: Sequence[ScoredCandidate]) -> list[Segmentation]:
            candidates, pupils = [eye.candidate for eye in eyes], [eye.evidence.pupil for eye in eyes]
            return postprocess_candidates(self.bundle.occlusion, pyramids, candidates, pupils)

        has_eye = [eye.has_open_eye for eye in eyes]
        segmentations = apply_where(has_eye, [None] * len(eyes), postprocess, pyramids, eyes)
        is_final = map(can_exit_early, eyes, thresholds or [self.bundle.thresholds.early_exit] * len(eyes), strict=True)
        selected = (
            segmentation and not (final and self.assessor == Assessor.AUTO)
            for segmentation, final in zip(segmentations, is_final, strict=True)
        )
        fast = [eye.assessment for eye in eyes]
        assessments = apply_where(selected, fast, self._run_assessor, pyramids, eyes, segmentations)
        return list(map(Result.create, assessments, images, segmentations, strict=True))

    def _assess_masks(
        self, images: Images, pyramids: Pyramids, own: Sequence[ScoredCandidate], masks: Sequence[ExternalMask]
    ) -> list[Result]:
        interpretations = list(map(self._fit_mask, images, masks, strict=True))
        groups = apply_to_groups(self._assess_external, interpretations, images, pyramids, own)
        return [
            _reject_if_full(select_best_result(group), external) if group else Result.create(_EMPTY_MASK, image)
            for image, group, external in zip(images, groups, masks, strict=True)
        ]

    def _fit_mask(self, image: DecodedImage, external: ExternalMask) -> list[Segmentation]:
        pupil, iris = validate_ellipse(external.pupil, "pupil"), validate_ellipse(external.iris, "iris")
        if self.target == Target.PUPIL:
            return list_pupil_interpretations(image.gray, external.mask, pupil, iris)
        return list(filter(None, [fit_segmentation(external.mask, pupil, iris)]))

    def _assess_external(
        self, images: Images, pyramids: Pyramids, own: Sequence[ScoredCandidate], segmentations: Sequence[Segmentation]
    ) -> list[Result]:
        if self._pupil_pipeline:
            results = self._pupil_pipeline.assess(images, pyramids, segmentations)
        else:
            assessments = self._compare_with_references(pyramids, own, segmentations)
            results = list(
                map(self._finish_result, map(Result.create, assessments, images, segmentations, strict=True))
            )
        selected = map(self._may_repeat_rejection, own, results, strict=True)
        return apply_where(selected, results, self._defer_to_own_verdict, images, pyramids, own, results)

    def _compare_with_references(
        self, pyramids: Pyramids, own: Sequence[ScoredCandidate], segmentations: Sequence[Segmentation]
    ) -> list[Assessment]:
        if self.assessor == Assessor.MAHADEO:
            return self._run_assessor(pyramids, own, segmentations)
        irises = [s.iris or s.outer_ellipse.scale(_TYPICAL_IRIS_PUPIL_RATIO) for s in segmentations]
        references = self._cascade.find_references(pyramids, own, irises)
        whole_eyes = [
            segmentation if segmentation.iris else add_predicted_iris(segmentation, reference.candidate.prediction)
            for segmentation, reference in zip(segmentations, references, strict=True)
        ]
        return self._run_assessor(pyramids, references, whole_eyes)

    def _may_repeat_rejection(self, own: ScoredCandidate | None, external: Result) -> bool:
        """Return whether `external` is accepted while `segment` may reject the same eye."""
        if external.verdict != Verdict.ACCEPT or self.assessor == Assessor.MAHADEO:
            return False
        if not own or self._calibrations or _is_other_eye(external, own.candidate.prediction.iris):
            return True
        # The full assessor would grade the same mask much as it graded `external`.
        is_clear = self._cascade.is_confident(own) and (external.p_correct or 0) >= _CLEAR_PROBABILITY
        return not (is_clear or can_exit_early(own, self.bundle.thresholds.early_exit))

    def _defer_to_own_verdict(
        self, images: Images, pyramids: Pyramids, own: Sequence[ScoredCandidate], external: Sequence[Result]
    ) -> list[Result]:
        """A segmentation that `segment` rejects stays rejected when it is given back unedited."""
        first = self.segment(images) if self._pupil_pipeline else self._finalize(images, pyramids, own)
        is_other_eye = (
            eye.segmentation and _is_other_eye(result, eye.segmentation.outer_ellipse)
            for result, eye in zip(external, first, strict=True)
        )
        groups = apply_where(is_other_eye, [(eye,) for eye in first], self.segment_both, images)
        results = []
        for result, eyes in zip(external, groups, strict=True):
            rejected = (
                e for e in eyes if e.verdict == Verdict.REJECT and _is_same(result.segmentation, e.segmentation)
            )
            results.append(replace(next(rejected, result), segmentation=result.segmentation))
        return results

    def _run_assessor(
        self, pyramids: Pyramids, references: Sequence[ScoredCandidate], segmentations: Sequence[Segmentation]
    ) -> list[Assessment]:
        if self.assessor == Assessor.MAHADEO:
            from irisure.assessment.paper_assessor import assess_with_svm

            return list(map(assess_with_svm, pyramids, segmentations, strict=True))
        bundle = self.bundle
        return assess_segmentations(bundle.assessor, self.target, bundle.thresholds, references, segmentations)


def _drop_false_detection(result: Result, eye: ScoredCandidate) -> Result:
    """For frames and ROIs, which often show no eye. A whole still image usually does, so it keeps its rejected mask."""
    return Result.create(NOT_FOUND, result.decoded_image) if is_false_detection(eye, result) else result


def _build_pyramids(images: Images) -> list[ImagePyramid]:
    return [image.build_pyramid() for image in images]


def _select_tracked(followed: _TrackedEye | None, found: _TrackedEye | None) -> _TrackedEye:
    """A search overrules the followed eye, unless it finds none, or a less probable one than a located eye."""
    assert found
    if not followed:
        return found
    is_better = is_located(followed.result) and (followed.result.p_correct or 0) > (found.result.p_correct or 0)
    return followed if is_better or found.result.reason == Reason.EYE_NOT_FOUND else found


def _is_other_eye(external: Result, own: Ellipse) -> bool:
    return bool(external.segmentation and abs(external.segmentation.outer_ellipse.center - own.center) > 2 * own.a)


def _is_same(external: Segmentation | None, own: Segmentation | None) -> bool:
    if not (external and own):
        return False
    if not own.iris and external.outer_ellipse.distance_to(own.outer_ellipse) < _SAME_ELLIPSE_DISTANCE:
        return True  # annotation files store a pupil as its ellipse
    return max(compute_iou(external.mask, own.mask), compute_iou(external.mask, own.region)) > _SAME_MASK_IOU


def _reject_if_full(result: Result, external: ExternalMask) -> Result:
    segmentation, mask = result.segmentation, external.mask
    min_area = _FULL_MASK_FRACTION * mask.size
    if segmentation and segmentation.box_labels.size > min_area and mask.sum() > min_area:
        assessment = Assessment(Verdict.REJECT, 0.0, result.expected_iou, Reason.MASK_FULL, target=result.target)
        return Result.create(assessment, result.decoded_image, segmentation)
    return result
