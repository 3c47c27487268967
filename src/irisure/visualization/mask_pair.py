"""The outlines of two masks over one image, and a contact sheet of such images."""

from collections.abc import Mapping

import cv2
import numpy as np
from matplotlib.figure import Figure

from irisure.arrays import ImageArray, Mask
from irisure.visualization.plots import create_figure, to_printable

_ORANGE, _SKY_BLUE = (255, 140, 0), (86, 180, 233)
_SIZE, _MARGIN, _COLUMN_COUNT = 400, 0.15, 4


def draw_mask_pair(image: ImageArray, first: Mask, second: Mask) -> ImageArray:
    """Return an RGB crop around both masks, with `first` outlined in orange and `second` in blue."""
    union = first | second
    left, top, width, height = cv2.boundingRect((union if union.any() else ~union).view(np.uint8))
    margin = round(_MARGIN * max(width, height))
    box = np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
    scale = _SIZE / max(union[box].shape)
    size = [max(round(scale * length), 1) for length in union[box].shape[::-1]]
    canvas = cv2.resize(image[box], size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    canvas = cv2.cvtColor(canvas, cv2.COLOR_GRAY2RGB) if canvas.ndim == 2 else canvas
    for mask, color in ((second, _SKY_BLUE), (first, _ORANGE)):
        resized = cv2.resize(mask[box] * np.uint8(255), size) > 127
        contours, _ = cv2.findContours(resized.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(canvas, contours, -1, color, 1, cv2.LINE_AA)
    return canvas


def create_contact_sheet(images: Mapping[str, ImageArray], title: str) -> Figure:
    """Arrange `images` in a grid, each below its caption."""
    row_count = -(-len(images) // _COLUMN_COUNT)
    figure = create_figure(3.7 * _COLUMN_COUNT, 3.5 * row_count + 0.4)
    figure.suptitle(title)
    for index, (caption, image) in enumerate(images.items(), 1):
        axes = figure.add_subplot(row_count, _COLUMN_COUNT, index)
        axes.imshow(image)
        axes.set_title(to_printable(caption), fontsize="medium", parse_math=False)
        axes.set_axis_off()
    return figure
