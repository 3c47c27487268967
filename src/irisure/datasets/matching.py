"""Match mask files and table rows to images by path."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from pathlib import PurePath

from irisure.datasets.naming import normalize_name
from irisure.io.images import IMAGE_SUFFIXES

_MASK_WORDS = "masks?|seg|segmentation|labels?|gt|truth|pred|prediction"
_MASK_AFFIX = re.compile(rf"^(?:{_MASK_WORDS})[-_. ]|[-_. ](?:{_MASK_WORDS})$|mask$")
_UPLOAD_PREFIX = re.compile(r"^(?:[0-9a-f]{8}(?:-|__))+")  # Label Studio: `1a2b3c4d-name.jpg`
_ROBOFLOW_SUFFIX = re.compile(r"_[a-z0-9]{3,4}\.rf\.[0-9a-z]{20,32}.*")  # `name_jpg.rf.<hash>.jpg`

type _PathKey = tuple[str, ...]  # normalized path components, innermost first


def separate_images_and_masks(
    images: Sequence[str], masks: Sequence[str], suffix: str = ""
) -> tuple[list[str], list[str]]:
    """Return disjoint (images, masks). Overlapping directories list the same files in both arguments."""
    absolute = {path: os.path.abspath(path) for path in (*images, *masks)}
    image_paths = {absolute[image] for image in images}
    shared = image_paths & {absolute[mask] for mask in masks}
    shared_masks = shared
    if shared == image_paths:  # the same directory, so only the names distinguish masks
        non_png_stems = {os.path.splitext(path)[0] for path in shared if not path.lower().endswith(".png")}
        shared_masks = {
            path
            for path in shared
            if _strip_affix(_get_stem(path), suffix) != _get_stem(path)
            or (path.lower().endswith(".png") and path[:-4] in non_png_stems)
            or _MASK_AFFIX.search(f"_{normalize_name(PurePath(path).parent.name)}")
        }
    return (
        [image for image in images if absolute[image] not in shared_masks],
        [mask for mask in masks if absolute[mask] in shared_masks or absolute[mask] not in shared],
    )


def match_files(images: Sequence[str], candidates: Sequence[str], suffix: str = "") -> list[list[str]]:
    """Return the matching candidate paths of each image: none, one, or two if the match is ambiguous.

    A candidate matches the image with the same stem that shares the most parent directories with it, unless their
    directories conflict. Its stem may add the image's extension, and `suffix` or an affix such as `_mask`,
    or it may be the name that Label Studio or Roboflow gave the image.
    A candidate that matches several images equally well is returned twice for each of them.
    """
    image_parents = {image: _split_parents(os.path.abspath(image)) for image in images}
    candidate_parents = {path: _split_parents(path) for path in candidates}
    has_conflict = _create_conflict_check(image_parents.values(), candidate_parents.values())
    # (image name, candidate name from its stem), in order of precedence. An empty name matches nothing.
    naming_rules: tuple[tuple[Callable[[str], str], Callable[[str], str]], ...] = (
        (lambda image: normalize_name(PurePath(image).name), lambda stem: _strip_affix(stem, suffix)),  # a.jpg.png
        (_get_stem, lambda stem: "" if suffix else stem),  # a.png
        (_get_stem, lambda stem: _strip_affix(stem, suffix) if suffix or stem.endswith("mask") else ""),  # a_mask.png
        (_get_stem, lambda stem: _strip_affix(stem, suffix)),  # a_seg.png
        (lambda image: _sanitize_upload(_get_stem(image)), _strip_upload_prefix),  # 1a2b3c4d-a.png
        (lambda image: _slugify(_get_stem(image)), _strip_roboflow_suffix),  # a_png.rf.<hash>.jpg
        # The reverse, as when a tool's masks are paired with ground truth that was exported under such names.
        (
            lambda image: _strip_upload_prefix(_get_stem(image)),
            lambda stem: _sanitize_upload(_strip_affix(stem, suffix)),
        ),
        (lambda image: _strip_roboflow_suffix(_get_stem(image)), lambda stem: _slugify(_strip_affix(stem, suffix))),
    )
    matches: dict[str, list[str]] = {}
    for get_image_name, get_candidate_name in naming_rules:
        if len(matches) == len(image_parents):
            break
        assigned = {paths[0] for paths in matches.values()}
        image_keys = {image: (get_image_name(image), *image_parents[image]) for image in images if image not in matches}
        candidate_keys = {
            path: (name, *candidate_parents[path])
            for path in candidates
            if path not in assigned and (name := get_candidate_name(_get_stem(path)))
        }
        for image, paths in _match_longest_prefix(image_keys, candidate_keys).items():
            if not all(has_conflict(image_parents[image], candidate_parents[path]) for path in paths):
                matches[image] = paths
    return [matches.get(image, []) for image in images]


def infer_image_path(mask: str, suffix: str = "") -> str:
    """Return the path to match for the unknown image of `mask`: `a_gt.png` gives `a.image`, and `a.jpg.png` `a.jpg`."""
    name = _strip_affix(_get_stem(mask), suffix)
    return os.path.join(os.path.dirname(mask), name if PurePath(name).suffix in IMAGE_SUFFIXES else f"{name}.image")


def match_table_rows(images: Sequence[str], row_paths: Collection[str]) -> list[list[str]]:
    """Like `match_files`, for the paths in a table. A path equal to an image's matches that image only."""
    exact = set(images).intersection(row_paths)
    inexact = [[] for _ in images] if exact.issuperset(images) else match_files(images, list(row_paths))
    return [
        [image] if image in exact else [path for path in paths if path not in exact]
        for image, paths in zip(images, inexact, strict=True)
    ]


def _create_conflict_check(*trees: Iterable[_PathKey]) -> Callable[[_PathKey, _PathKey], bool]:
    """Return a predicate on the parents of an image and of a candidate, given all parents in the two trees.

    `images/a` and `masks/b` conflict if `images` and `masks` are mirrored: they share a subdirectory name.
    """
    image_children, candidate_children = indices = [defaultdict[_PathKey, set[str]](set) for _ in trees]
    for children, tree in zip(indices, trees, strict=True):
        for parents in set(tree):
            for level, directory in enumerate(parents):
                children[parents[level + 1 :]].add(directory)

    @cache
    def is_mirrored(image_key: _PathKey, candidate_key: _PathKey) -> bool:
        return not image_children[image_key].isdisjoint(candidate_children[candidate_key])

    def has_conflict(image_key: _PathKey, candidate_key: _PathKey) -> bool:
        if len(candidate_key) > 2 and candidate_key[1:] == image_key[: len(candidate_key) - 1]:
            return False  # the candidate is in a subdirectory of the image's directory
        return any(
            candidate_name not in (image_name, "") and is_mirrored(image_key[level:], candidate_key[level:])
            for level, (image_name, candidate_name) in enumerate(zip(image_key, candidate_key, strict=False), 1)
        )

    return has_conflict


def _match_longest_prefix(images: dict[str, _PathKey], candidates: dict[str, _PathKey]) -> dict[str, list[str]]:
    """Match each image to the candidates that share the longest key prefix with it."""
    matches: dict[str, list[str]] = {}
    assigned: set[str] = set()
    for depth in range(max(map(len, candidates.values()), default=0), 0, -1):
        image_groups, candidate_groups = defaultdict(set), defaultdict(list)
        for key in images.values():
            image_groups[key[:depth]].add(key)
        for path, key in candidates.items():
            candidate_groups[key[:depth]].append(path)
        # Skip groups with an assigned member: once `1/a` has matched `1/a`, image `2/a` must not match `3/a`.
        available = {prefix: group for prefix, group in candidate_groups.items() if assigned.isdisjoint(group)}
        for image, key in images.items():
            if image not in matches and (group := available.get(key[:depth])):
                matches[image] = group[:2] if len(image_groups[key[:depth]]) == 1 else [group[0], group[-1]]
        assigned.update(path for prefix, group in available.items() if prefix in image_groups for path in group)
    return matches


def restore_stems(paths: Sequence[str]) -> list[str]:
    """Return the normalized stems without the additions of Label Studio and Roboflow.

    An upload prefix is random, so one that several paths share is a part of their names, such as a date.
    """
    stems = [_ROBOFLOW_SUFFIX.sub("", _get_stem(path)) for path in paths]
    prefix_counts = Counter(stem[:8] for stem in stems)
    return [_UPLOAD_PREFIX.sub("", stem) if prefix_counts[stem[:8]] == 1 else stem for stem in stems]


def _get_stem(path: str) -> str:
    return normalize_name(os.path.splitext(os.path.basename(path))[0])


def _strip_affix(stem: str, suffix: str) -> str:
    return stem.removesuffix(normalize_name(suffix)) if suffix else _MASK_AFFIX.sub("", stem, count=1)


def _sanitize_upload(stem: str) -> str:
    """Apply the changes of Django, which stores Label Studio's uploads, to a file name."""
    return re.sub(r"[^-\w.]", "", stem.replace(" ", "_"))


def _strip_upload_prefix(stem: str) -> str:
    return _sanitize_upload(_UPLOAD_PREFIX.sub("", stem)) if _UPLOAD_PREFIX.match(stem) else ""


def _slugify(stem: str) -> str:
    """Return a key that is unchanged when Roboflow replaces spaces and punctuation by hyphens."""
    return re.sub(r"\W+", "-", stem).strip("-")


def _strip_roboflow_suffix(stem: str) -> str:
    return _slugify(_ROBOFLOW_SUFFIX.sub("", stem)) if _ROBOFLOW_SUFFIX.search(stem) else ""


def _split_parents(path: str) -> _PathKey:
    return tuple(normalize_name(os.path.dirname(path)).replace("\\", "/").split("/")[::-1])
