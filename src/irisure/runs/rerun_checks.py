"""Decides whether a command may continue the run in a directory without `--overwrite`."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from irisure.errors import IrisureError

_ADVICE = "choose another directory, or pass --overwrite to replace its results and masks"


def require_same_settings(directory: Path, earlier: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    if any(earlier.get(key, settings[key]) != settings[key] for key in ("bundle", "version")):
        raise IrisureError(
            f"{directory}: holds a run of irisure {earlier.get('version')} with bundle {earlier.get('bundle')}, which "
            f"irisure {settings['version']} with bundle {settings['bundle']} cannot continue. It is unchanged, and "
            f"export, encode, evaluate and report still read it. To process the images again, {_ADVICE}; labels of "
            "the old results do not apply to the new ones"
        )
    if changed := sorted(key for key in {*earlier, *settings} if earlier.get(key) != settings.get(key)):
        raise IrisureError(f"{directory}: holds a run with other settings ({', '.join(changed)}); {_ADVICE}")


def require_intended_removal(directory: Path, removed_images: Collection[str], has_same_inputs: bool) -> None:
    """Raise unless the user has evidently removed these images of the run from its inputs."""
    if removed_images and not has_same_inputs:
        raise IrisureError(f"{directory}: holds a run of other inputs, such as {min(removed_images)}; {_ADVICE}")
    # An input without a suffix is a directory of frames.
    parents = {os.path.dirname(image) if os.path.splitext(image)[1] else image for image in removed_images}
    for parent in sorted(parents):
        if not any(Path(parent).glob("[!.]*")):  # as an unmounted drive or a moved directory appears
            cause = f"has results for images in {parent}, which is now missing or empty"
            raise IrisureError(f"{directory}: {cause}; restore the images, {_ADVICE}")
