import json
from dataclasses import FrozenInstanceError, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisure import EyeScene, IrisureError, render_eye
from irisure.assessment.assessor import create_mask_extractors
from irisure.assessment.features import FEATURE_GROUPS, assemble_features, list_feature_names
from irisure.geometry.pyramid import ImagePyramid
from irisure.io.images import decode_image
from irisure.models.bundle import load_bundle
from irisure.pipeline.batching import apply_to_groups, apply_where
from irisure.pipeline.cascade import Cascade
from irisure.pipeline.iris_pipeline import IrisPipeline
from irisure.segmentation.mask_fitting import fit_segmentation
from irisure.structures.external_mask import ExternalMask

RELEASED_DATA = Path(__file__).parent / "data" / "v1"
DIFFICULT_SCENE = EyeScene(
    identity=3, size=(240, 180), iris_radius=42, openness=0.55, lashes=0.9, gaze=(25, 5), blur=3.5, noise=8
)


class CountingNetwork:
    def __init__(self, network):
        self.network, self.spec, self.batch_sizes = network, network.spec, []

    def run(self, inputs):
        self.batch_sizes.append(len(inputs))
        return self.network.run(inputs)


@pytest.fixture
def pipeline():
    bundle = load_bundle()
    networks = {name: CountingNetwork(getattr(bundle, name)) for name in ("detector", "segmenter", "assessor")}
    return IrisPipeline(replace(bundle, **networks))


@pytest.fixture(scope="module")
def mixed_images(small_eye):
    noise = np.random.default_rng(0).integers(0, 256, (100, 120), dtype=np.uint8)
    closed = render_eye(replace(DIFFICULT_SCENE, openness=0, blur=1)).image
    return [decode_image(image) for image in (small_eye.image, noise, render_eye(DIFFICULT_SCENE).image, closed)]


@given(st.lists(st.tuples(st.booleans(), st.integers())))
def test_apply_where_replaces_only_selected_items(items):
    selected, values = [flag for flag, _ in items], [value for _, value in items]
    outputs = apply_where(selected, values, lambda batch: [str(value) for value in batch], values)
    assert outputs == [str(value) if flag else value for flag, value in items]


@given(st.lists(st.lists(st.integers(), max_size=3)))
def test_apply_to_groups_keeps_group_structure(groups):
    outputs = apply_to_groups(lambda keys, items: list(zip(keys, items, strict=True)), groups, range(len(groups)))
    assert outputs == [[(key, item) for item in group] for key, group in enumerate(groups)]


def test_batch_gives_same_results_as_single_images(pipeline, mixed_images):
    batch = pipeline.segment(mixed_images)
    assert {"accept", "no_eye"} <= {result.verdict for result in batch}
    for result, image in zip(batch, mixed_images, strict=True):
        (single,) = pipeline.segment([image])
        assert (result.verdict, result.reason) == (single.verdict, single.reason)
        assert result.p_correct == pytest.approx(single.p_correct, abs=1e-4)


def test_confident_images_take_one_batched_pass(pipeline, eye):
    pipeline.segment([decode_image(eye.image)] * 5)
    assert pipeline.bundle.detector.batch_sizes == pipeline.bundle.segmenter.batch_sizes == [5]
    assert not any(pipeline.bundle.assessor.batch_sizes)


def test_only_low_confidence_images_get_more_passes(pipeline, eye, mixed_images):
    pipeline.segment([decode_image(eye.image)] * 5 + [mixed_images[2]])
    first, *later = pipeline.bundle.segmenter.batch_sizes
    assert first == 6
    assert 0 < max(later) <= 3


def test_tracked_frame_skips_detector(pipeline, eye):
    images = [decode_image(eye.image)]
    ((_, state),) = pipeline.track(images, [None])
    ((result, _),) = pipeline.track(images, [state])
    assert result.verdict == "accept"
    assert pipeline.bundle.detector.batch_sizes == [1]


def test_select_accepts_different_mask_counts(pipeline, small_eye):
    correct, incorrect = ExternalMask(small_eye.region), ExternalMask(small_eye.opening)
    results = pipeline.select([decode_image(small_eye.image)] * 2, [[incorrect], [incorrect, correct]])
    assert [(result.verdict, result.source) for result in results] == [("reject", 0), ("accept", 1)]


def test_empty_batch_gives_empty_list(pipeline):
    assert pipeline.segment([]) == pipeline.segment_both([]) == pipeline.select([], []) == pipeline.track([], []) == []


def test_pipeline_is_immutable(pipeline):
    with pytest.raises(FrozenInstanceError):
        pipeline.bundle = None


def test_feature_vector_matches_released_values():
    """The weights of every stored bundle depend on these values and their order."""
    expected = json.loads((RELEASED_DATA / "assessor_features.json").read_text(encoding="utf-8"))
    bundle, eye = load_bundle(RELEASED_DATA / "bundle"), render_eye(DIFFICULT_SCENE)
    pyramid = ImagePyramid(eye.image)
    (reference,) = Cascade(bundle).find_eyes([pyramid])
    names = bundle.assessor.spec.feature_names
    values = assemble_features(names, create_mask_extractors(reference.evidence, fit_segmentation(eye.usable)))
    assert list(names) == list(expected)
    assert values == pytest.approx(list(expected.values()), abs=0.02)  # 8-bit kernels differ among CPUs


def test_feature_names_are_unique():
    names = list_feature_names(*FEATURE_GROUPS)
    assert len(set(names)) == len(names)


def test_unknown_feature_is_reported():
    with pytest.raises(IrisureError, match=r"future\.feature"):
        assemble_features(("future.feature",), {})
