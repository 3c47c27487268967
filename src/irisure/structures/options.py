"""The targets, segmentation methods and assessors that a user can choose."""

from enum import StrEnum
from typing import Self

from irisure.errors import ChoiceError, IrisureError


class _Option(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> Self:
        raise ChoiceError(f"{cls.__name__.lower()} is {value!r}, not one of {', '.join(cls)}")


class Method(_Option):
    AUTO = "auto"
    MAHADEO = "mahadeo"
    HU = "hu"


class Target(_Option):
    """The parts that `verdict`, `p_correct` and `reason` are about."""

    ALL = "all"
    PUPIL = "pupil"
    IRIS = "iris"  # limbus and eyelids


def require_all_parts(target: str, source: object, operation: str) -> None:
    """Raise unless the verdicts of `source` cover every part, since `operation` depends on all of them."""
    if target != Target.ALL:
        raise IrisureError(
            f"{source}: has target '{target}', but {operation} needs a verdict on the pupil, the limbus and the "
            "eyelids; segment again with the default target, 'all'"
        )


class Assessor(_Option):
    AUTO = "auto"
    MAHADEO = "mahadeo"


class IdentityScope(_Option):
    """Where the identities of a manifest are unique."""

    SET = "set"
    GLOBAL = "global"
