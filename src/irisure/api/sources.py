"""Decodes the one image that a public function is given."""

import os
from dataclasses import replace
from typing import NamedTuple

from irisure.errors import ImageError
from irisure.io.images import ImageSource, decode_image, get_source_path
from irisure.io.records import is_biometric_record, read_biometric_record
from irisure.pipeline.result import Result
from irisure.structures.image import DecodedImage


class SingleImage(NamedTuple):
    image: DecodedImage
    path: str | None
    side: str = ""

    def annotate(self, result: Result) -> Result:
        return replace(result, path=self.path, side=self.side)


def read_single_image(source: ImageSource) -> SingleImage:
    path = get_source_path(source)
    if not (path and isinstance(source, str | os.PathLike) and is_biometric_record(path)):
        return SingleImage(decode_image(source), path)
    first, *others = read_biometric_record(path)
    if others:
        raise ImageError(f"{path}: has {len(others) + 1} images, where one is expected; `segment_batch` reads them all")
    return SingleImage(first.read(), path, first.side)
