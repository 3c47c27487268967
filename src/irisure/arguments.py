"""Checks the arguments of the public functions against their annotations, so that an error names the parameter."""

import inspect
import math
import os
import reprlib
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import cache, partial, wraps
from numbers import Integral, Real
from types import NoneType
from typing import IO, Any, Literal, TypeAliasType, Union, get_args, get_origin

import numpy as np

from irisure.errors import ArgumentTypeError, ChoiceError

# A parameter name means the same in every public function.
_POSITIVE_PARAMETERS = frozenset({"count", "top", "threads", "jobs", "size", "rate"})
_ITERABLE_TYPES = (Iterable, Sequence, tuple)
_PLAIN_TYPES = (NoneType, bool, int, float, str, np.ndarray)
_ACCEPTED_TYPES: dict[object, Any] = {bool: (np.bool_, Integral), int: Integral, float: Real}
_TYPE_NAMES: dict[object, str] = {NoneType: "None", os.PathLike: "path", np.ndarray: "array", IO: "binary file"}


def validate_arguments[**Parameters, Output](function: Callable[Parameters, Output]) -> Callable[Parameters, Output]:
    """Raise `IrisureError` for an argument of the wrong type, or a count, size or rate that is not positive.

    The items of a collection are checked if they must all have one type; those of an iterator as they are consumed.
    """
    signature = inspect.signature(function, annotation_format=Format.STRING)

    @cache  # some names in annotations are defined after the function
    def list_alternatives(name: str) -> Sequence[Any]:
        return list(_expand_annotation(get_annotations(function, format=Format.FORWARDREF).get(name, Any)))

    @cache
    def list_exact_types(name: str) -> Sequence[Any]:
        """Return the types whose instances need no further check, which matters for a call per video frame."""
        types = (get_origin(annotation) or annotation for annotation in list_alternatives(name))
        return [] if name in _POSITIVE_PARAMETERS else [item for item in types if item in _PLAIN_TYPES]

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Output:
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise ArgumentTypeError(f"{function.__qualname__}(): {error}") from None
        for name, value in bound.arguments.items():
            if type(value) in list_exact_types(name):
                continue
            bound.arguments[name] = _validate_value(f"`{name}`", value, list_alternatives(name))
            if (
                name in _POSITIVE_PARAMETERS
                and value is not None
                and not all(0 < n < math.inf for n in np.ravel(value))
            ):
                raise ChoiceError(f"`{name}` must be finite and above 0, got {value!r}")
        return function(*bound.args, **bound.kwargs)

    return call


def validate_fields(instance: object) -> None:
    """Raise `IrisureError` if a field of the dataclass `instance` has the wrong type."""
    for name, annotation in get_annotations(type(instance)).items():
        _validate_value(f"`{name}`", getattr(instance, name), list(_expand_annotation(annotation)))


def _expand_annotation(annotation: Any) -> Iterator[Any]:
    """Yield the members of a union, with type aliases resolved."""
    origin = get_origin(annotation) or annotation
    if isinstance(origin, TypeAliasType):
        yield from _expand_annotation(origin.__value__)
    elif origin is Union:
        for member in get_args(annotation):
            yield from _expand_annotation(member)
    else:
        yield annotation


def _validate_value(name: str, value: Any, alternatives: Sequence[Any]) -> Any:
    """Return `value`, or for an iterator one that checks its items."""
    matches = [annotation for annotation in alternatives if _has_type(value, annotation)]
    if not matches:
        *others, last = dict.fromkeys(map(_describe_type, alternatives))
        expected = f"{', '.join(others)} or {last}" if others else last
        raise ArgumentTypeError(f"{name} must be {expected}, got {type(value).__name__} {reprlib.repr(value)}")
    origin = get_origin(matches[0])
    if len(matches) > 1 or origin not in (*_ITERABLE_TYPES, Mapping):
        return value
    item_types = list(_expand_annotation(get_args(matches[0])[origin is Mapping]))
    if len(item_types) > 1:  # the inputs of a batch, which reports a bad one in its results
        return value
    validate_item = partial(_validate_value, f"each item of {name}", alternatives=item_types)
    if isinstance(value, Iterator):
        return map(validate_item, value) if origin is Iterable else list(map(validate_item, value))
    if isinstance(value, list | tuple | dict | np.ndarray):  # other collections may read their items from disk
        for item in value.values() if origin is Mapping else value:  # type: ignore[union-attr]
            validate_item(item)
    return value


def _has_type(value: Any, annotation: Any) -> bool:
    origin, parameters = get_origin(annotation) or annotation, get_args(annotation)
    if origin in _ITERABLE_TYPES:
        if (
            origin is tuple
            and Ellipsis not in parameters
            and isinstance(value, Sized)
            and len(value) != len(parameters)
        ):
            return False
        is_iterable = isinstance(value, Iterable) or hasattr(value, "__getitem__")
        return is_iterable and getattr(value, "ndim", 1) > 0 and not isinstance(value, str | bytes)
    if origin is np.ndarray:
        return hasattr(value, "__array__")
    if origin is IO:
        return hasattr(value, "read")
    if origin is Literal:
        return value in parameters
    if origin is Any or isinstance(origin, ForwardRef) or not isinstance(origin, type):
        return True
    if origin in (int, float) and isinstance(value, bool):
        return False
    return isinstance(value, _ACCEPTED_TYPES.get(origin, origin))


def _describe_type(annotation: Any) -> str:
    origin, parameters = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Literal:
        return ", ".join(map(repr, parameters))
    if origin is tuple and Ellipsis not in parameters:
        return f"a tuple of {len(parameters)} values"
    if origin in _ITERABLE_TYPES:
        return "a list or other iterable"
    return _TYPE_NAMES.get(origin) or origin.__name__
