"""Exceptions for invalid input."""

from irisure.verdict import Reason


class IrisureError(Exception):
    """An input, bundle or output directory is unusable.

    The message names the input and the cause. A failed segmentation or an image without an eye raises no
    exception: it is reported in `Result.verdict`.

    Examples
    --------
    >>> import irisure
    >>> try:
    ...     irisure.segment("missing.png")
    ... except irisure.IrisureError as error:
    ...     "missing.png" in str(error)
    True
    """


class ImageError(IrisureError):
    """An image cannot be decoded. `reason` is the value for the `reason` column of results.csv."""

    def __init__(self, message: str, reason: Reason = Reason.NOT_AN_IMAGE) -> None:
        super().__init__(message)
        self.reason = reason


class ChoiceError(IrisureError, ValueError):
    """An option has an invalid value."""


class ArgumentTypeError(IrisureError, TypeError):
    """An argument of a public function has the wrong type."""


def create_missing_extra_error(extra: str, feature: str) -> IrisureError:
    return IrisureError(f'{feature} needs the `{extra}` extra: run pip install "irisure[{extra}]"')
