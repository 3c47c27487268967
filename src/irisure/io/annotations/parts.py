"""Map annotation labels to the parts of an eye."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from enum import StrEnum

from irisure.errors import ChoiceError


class Part(StrEnum):
    IRIS = "iris"
    LIMBUS = "limbus"
    PUPIL = "pupil"
    OCCLUSION = "occlusion"
    APERTURE = "aperture"
    EYELID = "eyelid"
    UPPER_EYELID = "upper_eyelid"
    LOWER_EYELID = "lower_eyelid"
    SCLERA = "sclera"
    IGNORE = "ignore"


type PartsByLabel = Mapping[str, Part]  # a key is a normalized LABEL or KIND:LABEL

_LID = r"(?<!va)(?<!so)lid"
_BOUNDARY = "iris|boundary|circle|ellipse|contour|edge|border"
_NEGATED_WORDS = re.compile(r"\b(un|non)occlu\w*|\b(no|non|not) \w+|\bwithout .*")
# The first rule whose patterns all occur in a label gives its part.
_RULES = (
    (Part.OCCLUSION, ["invalid|lash|occlu|reflect|glint|specular|shadow"]),
    (None, ["cent(er|re|roid)"]),  # a landmark, which is not on its part's boundary
    (Part.APERTURE, ["aperture|opening|fissure", "^(?!.*(pupil|iris))"]),
    (Part.UPPER_EYELID, [_LID, r"\bup|\btop|superior"]),
    (Part.LOWER_EYELID, [_LID, r"\blow|\bbottom|\bdown|inferior"]),
    (Part.EYELID, [_LID]),
    (Part.PUPIL, ["pupil"]),
    (Part.LIMBUS, ["limb"]),
    (Part.PUPIL, ["inner", f"{_BOUNDARY}|^inner$"]),
    (Part.LIMBUS, ["outer", f"{_BOUNDARY}|^outer$"]),
    (Part.IRIS, ["iris"]),
    (Part.SCLERA, ["sclera"]),
)


def infer_part(label: str) -> Part | None:
    """Classify a label by its keywords. Negated words are skipped, so `Iris_noLashes` is the iris."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+", " ", label).lower()
    words = _NEGATED_WORDS.sub("", words).strip()
    return next((part for part, patterns in _RULES if all(re.search(pattern, words) for pattern in patterns)), None)


def normalize_label(label: str) -> str:
    return unicodedata.normalize("NFC", label).casefold()


def parse_part_options(arguments: Iterable[str]) -> dict[str, Part]:
    """Parse the values of `--mask-label`."""
    parts = {}
    for argument in arguments:
        label, separator, part = normalize_label(argument).rpartition("=")
        if not separator or part not in Part:
            raise ChoiceError(f"--mask-label is {argument!r}; expected LABEL=PART, with PART one of {', '.join(Part)}")
        parts[label] = Part(part)
    return parts
