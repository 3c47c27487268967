"""Stores templates as flat arrays, so that a search creates no Python object per template."""

import io
import json
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from irisure.errors import IrisureError
from irisure.recognition.codes import CODE_SHAPE, Codes, EncoderInfo
from irisure.recognition.template import Template, require_same_encoder
from irisure.verdict import Verdict

VERDICTS = (Verdict.ACCEPT, Verdict.REJECT, Verdict.NO_EYE, Verdict.ERROR)  # a verdict is stored as its index here
VERDICT_COLUMN, IDENTITY_COLUMN, END_OFFSET_COLUMN = range(3)  # of `Gallery.table`


@dataclass(frozen=True, eq=False, repr=False)
class Gallery:
    """A read-only sequence of templates from one encoder, as `encode_all` and `load_templates` return it.

    It supports ``len``, iteration and integer indexing, which yield `Template` objects.

    Attributes
    ----------
    encoder_info : EncoderInfo or None
        None if the gallery is empty.
    codes : (N, 2, 128) ndarray of uint32
        The iris codes.
    table : (N, 3) ndarray of int64
        Verdict index, identity number, and the end offset of the template's line in `entries`.
    entries : ndarray of uint8
        One line of JSON metadata per template.
    name : str
        Names the gallery in error messages.

    Examples
    --------
    >>> gallery = irisure.encode_all("eyes", identities="folders")
    >>> identities = {template.identity for template in gallery}
    """

    encoder_info: EncoderInfo | None
    codes: Codes
    table: NDArray[np.int64]
    entries: NDArray[np.uint8]
    name: str = "the gallery"

    @classmethod
    def from_templates(cls, templates: Iterable[Template] | Gallery) -> Gallery:
        """Build a gallery in memory. A `Gallery` is returned unchanged."""
        if isinstance(templates, Gallery):
            return templates
        code_stream, entry_stream = io.BytesIO(), io.BytesIO()
        encoder_info, table = serialize_templates(templates, code_stream, entry_stream)
        codes = np.frombuffer(code_stream.getvalue(), "<u4").reshape(-1, *CODE_SHAPE)
        return cls(encoder_info, codes, table, np.frombuffer(entry_stream.getvalue(), np.uint8))

    @cached_property
    def verdict_indices(self) -> NDArray[np.int64]:
        return np.array(self.table[:, VERDICT_COLUMN])

    @cached_property
    def identity_numbers(self) -> NDArray[np.int64]:
        """Equal for templates of the same identity, and unique for a template without one."""
        return np.array(self.table[:, IDENTITY_COLUMN])

    def read_entry(self, index: int) -> dict[str, str]:
        """Parse the metadata of one template, as `Template.to_entry` wrote it."""
        start = self.table[index - 1, END_OFFSET_COLUMN] if index else 0
        try:
            entry = json.loads(self.entries[start : self.table[index, END_OFFSET_COLUMN]].tobytes())
            return {key: str(value) for key, value in entry.items()}
        except (ValueError, AttributeError) as error:
            raise IrisureError(f"{self.name}: the entry of template {index + 1} is damaged") from error

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: int) -> Template:
        index = range(len(self))[index]  # resolves a negative index and raises IndexError
        assert self.encoder_info
        verdict = VERDICTS[self.table[index, VERDICT_COLUMN]]
        return Template.from_entry(self.read_entry(index), np.array(self.codes[index]), self.encoder_info, verdict)

    def __iter__(self) -> Iterator[Template]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<Gallery of {len(self)} templates>"


def serialize_templates(
    templates: Iterable[Template], code_stream: BinaryIO, entry_stream: BinaryIO
) -> tuple[EncoderInfo | None, NDArray[np.int64]]:
    """Write codes and entries to the streams, and return the encoder info and `Gallery.table`."""
    encoder_info, table, end_offset = None, array("q"), 0
    identity_numbers: dict[str, int] = {}
    for index, template in enumerate(templates):
        description = f"{template.image or 'a template'} and the preceding templates"
        require_same_encoder(encoder_info, template.encoder_info, description)
        encoder_info = template.encoder_info
        code_stream.write(template.code.astype("<u4").reshape(CODE_SHAPE).tobytes())
        end_offset += entry_stream.write(json.dumps(template.to_entry()).encode() + b"\n")
        identity_number = identity_numbers.setdefault(template.identity, index) if template.identity else index
        table.extend((VERDICTS.index(template.verdict), identity_number, end_offset))
    return encoder_info, np.array(table, np.int64).reshape(-1, 3)
