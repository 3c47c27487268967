"""A wrong argument of any public function raises `IrisureError`, and the message names the parameter."""

import inspect
from pathlib import Path

import numpy as np
import pytest

import irisure

FUNCTION_NAMES = [name for name in irisure.__all__ if inspect.isfunction(getattr(irisure, name))]
EYE, MASK = np.zeros((32, 32), np.uint8), np.zeros((32, 32), bool)


@pytest.fixture(scope="module")
def required_arguments(small_eye):
    """A value of the right type for each required parameter."""
    result = irisure.segment(small_eye.image)
    lists = "images masks results gallery templates inputs probes predictions truths distances"
    return (
        dict.fromkeys(["image", "mask", "probe", "reference"], small_eye.image)
        | dict.fromkeys(["source", "folder", "path", "directory", "run"], "missing")
        | {name: [] for name in lists.split()}
        | {"result": result, "evaluations": {}, "genuine": [0.1], "impostor": [0.5]}
    )


@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_every_parameter_rejects_wrong_type(function_name, required_arguments):
    function = getattr(irisure, function_name)
    parameters = inspect.signature(function).parameters
    valid = {name: required_arguments[name] for name, value in parameters.items() if value.default is value.empty}
    valid |= {"masks": "missing"} if function_name == "audit_masks" else {}
    for name in parameters:
        with pytest.raises(irisure.IrisureError, match=rf"\b{name}\b"):
            function(**valid | {name: object()})


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("count", lambda: irisure.best_frames([], 0)),
        ("count", lambda: irisure.best_frames([], 1.5)),
        ("results", lambda: irisure.best_frames(iter([EYE]))),
        ("results", lambda: irisure.find_blinks("eye.mp4")),
        ("masks", lambda: irisure.select(EYE, Path("mask.png"))),
        ("masks", lambda: irisure.select(EYE, MASK)),
        ("masks", lambda: irisure.select(EYE, [])),
        ("source", lambda: irisure.segment_video(0)),
        ("rate", lambda: irisure.segment_video([], rate=float("nan"))),
        ("method", lambda: irisure.segment(EYE, method="other")),
        ("target", lambda: irisure.segment(EYE, target="other")),
        ("assessor", lambda: irisure.segment(EYE, assessor="other")),
        ("roi", lambda: irisure.segment(EYE, roi=(1, 2, 3))),
        ("pupil", lambda: irisure.check(EYE, MASK, pupil=(16, 16, 4, 4))),
        ("pupil", lambda: irisure.check(EYE, MASK, pupil=irisure.Ellipse(16, 16, -4, float("nan")))),
        ("gallery", lambda: irisure.search(EYE, "templates")),
        ("gallery", lambda: irisure.search(EYE, ["eye.png"])),
        ("top", lambda: irisure.search(EYE, [], top=0)),
        ("threads", lambda: irisure.search(EYE, [], threads=-1)),
        ("fmr", lambda: irisure.compare(EYE, EYE, fmr=2)),
        ("eyes", lambda: irisure.Tracker(eyes=3)),
        ("time", lambda: irisure.Tracker().update(EYE, time="now")),
        ("jobs", lambda: irisure.segment_batch([], jobs=0)),
        ("size", lambda: irisure.segment(EYE).overlay(0)),
        ("size", lambda: irisure.EyeScene(size=640)),
        ("seed", lambda: irisure.EyeScene(seed=1.5)),
        ("tilt", lambda: irisure.EyeScene(tilt=float("nan"))),
    ],
)
def test_wrong_value_is_named(name, call):
    with pytest.raises(irisure.IrisureError, match=f"(?i){name}"):
        call()


def test_numpy_scalars_and_generators_are_accepted(small_eye):
    results = irisure.segment_video(iter([small_eye.image] * 2), rate=np.float32(2))
    assert len(irisure.best_frames(results, np.int64(1))) == 1
