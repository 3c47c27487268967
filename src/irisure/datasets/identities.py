"""Assign identity labels to images, from a manifest or from directory names."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from irisure.datasets.matching import match_table_rows
from irisure.errors import IrisureError
from irisure.io.tables import CsvRow, create_ambiguous_rows_error, read_table
from irisure.structures.options import IdentityScope

FROM_DIRECTORIES = "folders"
_SIDE_NAMES = ("left", "right", "l", "r")  # directory names that denote an eye, not a subject


class IdentityLabel(NamedTuple):
    """The label of an eye and of its subject. Both are empty if unknown."""

    identity: str = ""
    person: str = ""
    dataset: str = ""  # the manifest's `set`, if the labels start with it and a slash

    @classmethod
    def from_stored(cls, identity: str, person: str) -> IdentityLabel:
        """Templates store no `dataset`. It is the first component of both labels, if `person` has several."""
        dataset, slash, _ = person.partition("/")
        return cls(identity, person, dataset if slash and identity.startswith(f"{dataset}/") else "")


def find_identities(
    images: Sequence[str], source: str | os.PathLike[str], root: str = "", scope: IdentityScope | None = None
) -> list[IdentityLabel]:
    """Label each image. `source` is a manifest path, or "folders" for the directory names below `root`.

    A manifest's labels are prefixed with their `set`, unless `scope` is global.
    """
    if not images:
        return []
    if source == FROM_DIRECTORIES:
        return _label_by_directory(images, root)
    return _label_by_manifest(images, Path(source), scope)


def validate_identity_scope(source: str | os.PathLike[str] | None, scope: IdentityScope | None) -> None:
    if scope == IdentityScope.GLOBAL and source in (None, "", FROM_DIRECTORIES):
        raise IrisureError("--identity-scope global applies to a manifest's `set` column; pass --identities MANIFEST")


def require_unambiguous_identities(labels: Iterable[IdentityLabel]) -> None:
    """Raise if an identity occurs in two sets, which may be two cameras or two collections with their own numbering."""
    dataset_by_identity: dict[str, str] = {}
    for identity, _, dataset in labels:
        name = identity.removeprefix(f"{dataset}/")
        if name and (other := dataset_by_identity.setdefault(name, dataset)) != dataset:
            raise IrisureError(
                f"identity {name!r} occurs with `set` {other!r} and with `set` {dataset!r}. If it is one eye, pass "
                "--identities MANIFEST --identity-scope global; if each set has its own numbering, pass "
                "--identity-scope set (in Python, identity_scope=)"
            )


def find_matching_roots(image_sets: Sequence[tuple[Sequence[str], str]]) -> list[str]:
    """Return root directories below which the identities of probes and gallery correspond.

    Each set is (images, directory argument). The root of a set without a directory argument, or inside the other's
    root, moves up until both sets have the same depth.
    """
    layouts = [_split_at_root(images, directory) for images, directory in image_sets]
    roots = [root for root, _ in layouts]
    depths = [min(map(len, relative_parts.values())) for _, relative_parts in layouts]
    return [
        os.path.normpath(os.path.join(root, *[os.pardir] * (max(depths) - depth)))
        if not directory or any(PurePath(other) in PurePath(root).parents for other in roots)
        else root
        for (_, directory), root, depth in zip(image_sets, roots, depths, strict=True)
    ]


def find_score_roots(probes: Sequence[str], references: Sequence[str]) -> list[str]:
    """Like `find_matching_roots`, for the columns of a score file, which does not store the directory arguments."""
    if not (probes and references and set(probes).isdisjoint(references)):  # one set compared with itself
        return [_split_at_root([*probes, *references], "")[0]] * 2
    roots = find_matching_roots([(probes, ""), (references, "")])
    first, second = (PurePath(root).relative_to(os.path.commonpath(roots)).parts[1:] for root in roots)
    # `p/017/left` and `g/018/left` may be the left eyes of two subjects, or two sets of one subject named `left`.
    probe_parts = _split_at_root(probes, roots[0])[1].values()
    only_sides = roots[0] != roots[1] and all(parts and parts[0].casefold() in _SIDE_NAMES for parts in probe_parts)
    if only_sides or (first and second and first != second and min(map(len, probe_parts)) < 2):
        hint = "pass --identities folders to `match`, or pass a manifest"
        raise IrisureError(f"cannot infer whether {roots[0]} and {roots[1]} are subjects or contain subjects; {hint}")
    return roots


def _label_by_directory(images: Sequence[str], root: str) -> list[IdentityLabel]:
    """The identity is the relative directory, such as `017/left`, and the subject is its first component."""
    root, relative_parts = _split_at_root(images, root)
    image_parts = (relative_parts[_get_directory(image)] or (os.path.basename(root),) for image in images)
    return [IdentityLabel("/".join(parts), parts[0]) for parts in image_parts]


def _split_at_root(images: Sequence[str], root: str) -> tuple[str, dict[str, tuple[str, ...]]]:
    """Return the common parent of `images` and `root`, and each image directory's path components below it."""
    directories = set(map(_get_directory, images))
    root = os.path.commonpath([*directories, root] if root else list(directories))
    return root, {directory: PurePath(directory).relative_to(root).parts for directory in directories}


def _get_directory(image: str) -> str:
    return os.path.dirname(os.path.abspath(image))


def _label_by_manifest(images: Sequence[str], manifest: Path, scope: IdentityScope | None) -> list[IdentityLabel]:
    line_by_label: dict[str, dict[IdentityLabel, int]] = defaultdict(dict)  # keyed by absolute image path
    for row in read_table(manifest, "image"):
        if "identity" not in row.names:
            raise IrisureError(f"{manifest}: has no `identity` column")
        line_by_label[os.path.abspath(row.parse_path("image"))].setdefault(_parse_label(row, scope), row.line)
    # Paths are matched by their trailing components, so a manifest may be stored apart from its images.
    labels, paths = [], [os.path.abspath(image) for image in images]
    for image, path, row_paths in zip(images, paths, match_table_rows(paths, line_by_label), strict=True):
        row_paths = [row_path for row_path in row_paths if not _are_different_files(row_path, path)]
        matches = [match for row_path in row_paths for match in line_by_label[row_path].items()]
        if len(matches) > 1:
            raise create_ambiguous_rows_error(manifest, image, [line for _, line in matches])
        labels.append(matches[0][0] if matches else IdentityLabel())
    if not any(label.identity for label in labels):
        raise IrisureError(f"{manifest}: no row with an `identity` matches an input image, such as {images[0]}")
    return labels


def _are_different_files(first: str, second: str) -> bool:
    """Return whether both files exist and their contents differ. A row also applies to a link or copy of its image."""
    try:
        return first != second and not filecmp.cmp(first, second, shallow=False)
    except OSError, ValueError:
        return False


def _parse_label(row: CsvRow, scope: IdentityScope | None) -> IdentityLabel:
    if not row["identity"]:
        return IdentityLabel()
    dataset = "" if scope == IdentityScope.GLOBAL else row["set"]
    prefix = f"{dataset}/" if dataset else ""
    return IdentityLabel(prefix + row["identity"], prefix + (row["subject"] or row["identity"]), dataset)
