"""How the inputs of a command are read as videos."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from irisure.errors import ChoiceError
from irisure.io.stacks import open_stack
from irisure.io.video import is_video, read_frame_rate

_RATE_TOLERANCE = 0.005  # relative, so that 30 agrees with 29.97


@dataclass(frozen=True)
class VideoInputs:
    """Rates are in frames per second."""

    directory_rate: float | None = None  # without it, a directory is not a video
    file_rate: float | None = None  # for a video file or stack that states none
    frame_files: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by directory; the default is all images


DEFAULT_VIDEO_INPUTS = VideoInputs()


def require_rate_applies(paths: Iterable[str], rate: float) -> None:
    """Raise `ChoiceError` if `--fps` would be ignored, since no video or stack lacks a rate or states this one."""
    cause = "no input is a video or a stack; for a directory of frames, use --as-clip"
    for path in paths:
        if is_video(path):
            stated_rate = read_frame_rate(path)
        elif stack := open_stack(path):
            stated_rate = (len(stack.times) - 1) / stack.times[-1] if stack.times and stack.times[-1] else None
        else:
            continue
        if not stated_rate or math.isclose(stated_rate, rate, rel_tol=_RATE_TOLERANCE):
            return
        cause = f"{path} states {stated_rate:.6g} frames per second"
    raise ChoiceError(f"--fps {rate:g} is for a video or stack that states no frame rate, but {cause}")
