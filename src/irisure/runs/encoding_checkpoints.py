"""Lets `encode` skip the inputs that an interrupted or finished command has already encoded."""

import base64
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import BadZipFile

import numpy as np

from irisure.io.writing import stage_file
from irisure.models.bundle import load_bundle
from irisure.recognition.codes import CODE_SHAPE
from irisure.recognition.encoders import load_encoder
from irisure.recognition.storage import CODES_FILE, load_templates
from irisure.recognition.template import Template
from irisure.runs.encode_task import EncodeItem, EncodingSettings
from irisure.runs.encoding_batch import encode_items
from irisure.runs.locked_store import LockedStore, open_locked_store
from irisure.runs.run_lock import get_file_signature
from irisure.verdict import Verdict
from irisure.version import __version__

CHECKPOINT_FILE = ".encode.sqlite"  # exists only while the command is unfinished, since it duplicates the codes
_INDEX_FILE = ".inputs.npz"


class InputIndex(NamedTuple):
    """Which input each stored template was made from. It is only a cache: without it, everything is encoded again."""

    options: str = ""
    keys: Sequence[bytes] = ()  # one per template; empty if it cannot be reused

    @classmethod
    def load(cls, directory: Path) -> Self:
        try:
            with np.load(directory / _INDEX_FILE) as stored:
                is_current = tuple(stored["signature"]) == get_file_signature(str(directory / CODES_FILE))
                return cls(str(stored["options"]), stored["keys"].tolist()) if is_current else cls()
        except OSError, ValueError, KeyError, EOFError, BadZipFile:
            return cls()

    def save(self, directory: Path) -> None:
        signature = np.array(get_file_signature(str(directory / CODES_FILE)))
        with stage_file(directory / _INDEX_FILE, unique=False) as staged:
            np.savez(staged, signature=signature, options=self.options, keys=np.array(self.keys, np.bytes_))


class EncodingCheckpoints:
    def __init__(self, directory: Path, store: LockedStore[Sequence[Template]]) -> None:
        self._directory, self._store = directory, store
        self._stored_indices: dict[bytes, list[int]] = defaultdict(list)
        self._pending_keys: dict[tuple[str, str, str], bytes] = {}  # by image, frame and eye
        self.output_keys: list[bytes] = []  # for the next `InputIndex`

    def reuse_stored_templates(self, index: InputIndex) -> None:
        for template_index, key in enumerate(index.keys):
            self._stored_indices[key].append(template_index)

    def clear(self) -> None:
        self._store.delete([key for key, _ in self._store.list_others(set())])

    def encode_items(self, items: Sequence[EncodeItem], settings: EncodingSettings) -> Iterator[Sequence[Template]]:
        """Like `encoding_batch.encode_items`, but only new, changed and failed items are encoded."""
        if not items:
            return
        keys = _compute_keys(items, settings)
        is_finished = [key in self._stored_indices or key in self._store for key in keys]
        pending = [item for item, finished in zip(items, is_finished, strict=True) if not finished]
        outputs = encode_items(pending, settings)
        gallery = load_templates(self._directory) if self._stored_indices else None
        for item, key, finished in zip(items, keys, is_finished, strict=True):
            if gallery and key in self._stored_indices:
                templates: Sequence[Template] = [gallery[index] for index in self._stored_indices[key]]
            else:
                templates = (self._store.get(key) or ()) if finished else next(outputs)
            if all(template.verdict != Verdict.ERROR for template in templates):
                self._pending_keys |= {(item.image, template.frame, template.eye): key for template in templates}
                if not finished:
                    self._store.put(key, templates)
            yield templates
        next(outputs, None)  # shuts the workers down

    def record_keys(self, templates: Iterable[Template]) -> Iterator[Template]:
        """Yield `templates`, and append the key of each to `output_keys`."""
        for template in templates:
            self.output_keys.append(self._pending_keys.pop((template.image, template.frame, template.eye), b""))
            yield template


@contextmanager
def open_encoding_checkpoints(directory: Path, settings: EncodingSettings) -> Iterator[EncodingCheckpoints]:
    """Lock `directory`. Its checkpoints are deleted if the block succeeds."""

    def deserialize(text: str) -> Sequence[Template]:
        encoder_info = load_encoder(settings.encoder or None).info
        return [
            Template.from_entry(
                entry, np.frombuffer(base64.b64decode(code), "<u4").reshape(CODE_SHAPE), encoder_info, Verdict(verdict)
            )
            for entry, code, verdict in json.loads(text)
        ]

    directory.mkdir(parents=True, exist_ok=True)
    with open_locked_store(directory / CHECKPOINT_FILE, _serialize_templates, deserialize) as store:
        yield EncodingCheckpoints(directory, store)
    (directory / CHECKPOINT_FILE).unlink(missing_ok=True)


def _serialize_templates(templates: Sequence[Template]) -> str:
    return json.dumps(
        [
            (template.to_entry(), base64.b64encode(template.code.astype("<u4").tobytes()).decode(), template.verdict)
            for template in templates
        ]
    )


def _compute_keys(items: Sequence[EncodeItem], settings: EncodingSettings) -> list[bytes]:
    """Hash everything that can change each item's templates or its normalized iris image."""
    encoder, bundle = load_encoder(settings.encoder or None).info, load_bundle(settings.model)
    shared = (
        __version__,
        encoder.fingerprint,
        bundle.fingerprint,
        settings.best_frame_count,
        settings.normalized_directory,
    )
    keys = []
    for item in items:
        files = [item.image, *([str(item.record.mask)] if item.record and item.record.mask else [])]
        signatures = [(os.path.abspath(file), get_file_signature(file)) for file in files]
        values = shared, signatures, item.output_name, item.record and item.record.to_values()
        keys.append(hashlib.blake2b(ascii(values).encode(), digest_size=12).hexdigest().encode())
    return keys
