"""Overlay of a segmentation and its verdict on the image."""

import cv2
import numpy as np

from irisure.arrays import FloatArray, ImageArray
from irisure.structures.segmentation import Label, Segmentation
from irisure.verdict import Assessment, Verdict

type Color = tuple[int, int, int]

# The Okabe-Ito palette, which is colorblind-safe.
_GREEN, _VERMILION, _ORANGE, _SKY_BLUE, _GRAY = (0, 158, 115), (213, 94, 0), (230, 159, 0), (86, 180, 233), (90, 90, 90)
_VERDICT_COLORS = {Verdict.ACCEPT: _GREEN, Verdict.REJECT: _VERMILION}
_CAPTION_HEIGHT = 30


def draw_overlay(
    image: ImageArray, segmentation: Segmentation | None, assessment: Assessment, size: int = 640
) -> ImageArray:
    """Draw an RGB overlay whose longer side is `size` pixels, and append a caption with the verdict below it."""
    canvas = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image.copy()
    verdict_color = _VERDICT_COLORS.get(assessment.verdict, _GRAY)
    if segmentation:
        box = canvas[segmentation.box]
        tints = ((segmentation.mask_label, verdict_color, 0.2), (Label.COVERED_IRIS, _ORANGE, 0.55))
        for label, color, alpha in tints:
            blended = cv2.transform(box, np.column_stack([np.eye(3) * (1 - alpha), np.multiply(color, alpha)]))
            cv2.copyTo(blended, (segmentation.box_labels == label.value).view(np.uint8), box)
    scale = size / max(image.shape[:2])
    width, height = (max(1, round(length * scale)) for length in image.shape[1::-1])
    canvas = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)

    def draw_curve(points: FloatArray, color: Color, *, is_closed: bool) -> None:
        fixed_point = np.rint(((points + 0.5) * scale - 0.5) * 16).astype(np.int32)  # 4 fractional bits
        cv2.polylines(canvas, [fixed_point], is_closed, color, 2 if size > 400 else 1, cv2.LINE_AA, shift=4)

    if segmentation:
        for eyelid in (segmentation.upper_lid, segmentation.lower_lid):
            draw_curve(eyelid, _SKY_BLUE, is_closed=False)
        for ellipse in filter(None, (segmentation.pupil, segmentation.iris)):
            draw_curve(ellipse.outline(96), verdict_color, is_closed=True)
    return np.vstack([canvas, _draw_caption(assessment, width, verdict_color)])


def _draw_caption(assessment: Assessment, width: int, color: Color) -> ImageArray:
    caption = np.full((_CAPTION_HEIGHT, width, 3), color, np.uint8)
    probability = "" if assessment.p_correct is None else f"p={assessment.p_correct:.3f}"
    text = "  ".join(filter(None, (assessment.verdict, probability, assessment.reason)))
    cv2.putText(caption, text, (8, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    return caption
