"""Runs the segmentation network on crops around detections."""

from collections.abc import Sequence

import numpy as np

from irisure.arrays import FloatArray, ImageArray, log_softmax
from irisure.geometry.crop import AffineCrop
from irisure.geometry.pyramid import ImagePyramid
from irisure.models.network import Network
from irisure.segmentation.contours import fit_limbus, trace_contour
from irisure.structures.candidate import CropPrediction, Detection, MapChannel


def predict_crops(
    segmenter: Network, pyramids: Sequence[ImagePyramid], detections: Sequence[Detection], mirror: bool = False
) -> list[CropPrediction]:
    """Segment the crop around each detection. Every crop gets ellipses, whether or not it shows an eye."""
    spec = segmenter.spec
    crops = [
        AffineCrop.from_center(d.x, d.y, d.radius * spec.field_of_view, spec.input_size, d.roll_degrees, mirror)
        for d in detections
    ]
    patches = [pyramid.sample(crop) for pyramid, crop in zip(pyramids, crops, strict=True)]
    samples = list(zip(pyramids, crops, patches, strict=True))
    outputs = segmenter.run([pyramid.prepare_network_input(crop, patch)[None] for pyramid, crop, patch in samples])
    return [
        _decode_maps(
            crop.resize(logits.shape[1]), patch, logits, eye_state, log_errors[0] if log_errors else np.empty(0)
        )
        for (_, crop, patch), (logits, eye_state, *log_errors) in zip(samples, outputs, strict=True)
    ]


def average_predictions(predictions: Sequence[CropPrediction]) -> CropPrediction:
    """Average the logits of test-time augmentations, in the crop of the first."""
    first = predictions[0]
    logits = np.mean([prediction.crop.project_to(first.crop, prediction.logits) for prediction in predictions], axis=0)
    eye_state = np.mean([prediction.eye_state for prediction in predictions], axis=0)
    log_errors = np.mean([prediction.log_errors for prediction in predictions], axis=0)
    return _decode_maps(first.crop, first.patch, logits, eye_state, log_errors)


def _decode_maps(
    crop: AffineCrop, patch: ImageArray, logits: FloatArray, eye_state: FloatArray, log_errors: FloatArray
) -> CropPrediction:
    pupil, iris = trace_contour(logits[MapChannel.PUPIL]), trace_contour(logits[MapChannel.IRIS])
    limbus = fit_limbus(iris, pupil, logits[MapChannel.APERTURE])
    ellipses = pupil.ellipse.transform(crop.matrix), limbus.transform(crop.matrix)
    return CropPrediction(crop, patch, logits, log_softmax(eye_state), pupil, iris, *ellipses, log_errors)
