"""The formats of `irisure export`."""

from enum import StrEnum


class ExportFormat(StrEnum):
    OSIRIS = "osiris"
    USIT = "usit"
    COCO = "coco"
    CVAT = "cvat"
    LABEL_STUDIO = "label-studio"
    ISO = "iso"
    PARQUET = "parquet"
    BIDS = "bids"
    PYEER = "pyeer"
    BOB = "bob"
