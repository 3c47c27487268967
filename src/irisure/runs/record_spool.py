"""Buffers records in a temporary file, so that they can be read again without holding them in memory."""

import os
import pickle
from collections.abc import Iterable, Iterator
from itertools import batched, groupby
from operator import attrgetter
from typing import IO, Any

from irisure.runs.result_record import ResultRecord
from irisure.runs.tracks import Track, collect_tracks

_BATCH_SIZE = 64  # records in one pickle, which stores their classes and shared values once


class RecordSpool:
    """Consecutive records of one input form a group."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.groups: list[RecordGroup] = []

    def store(self, records: Iterable[ResultRecord]) -> Iterator[ResultRecord]:
        """Buffer each record and yield it."""
        for name, input_records in groupby(records, attrgetter("name")):
            self.groups.append(RecordGroup(self._file, name))
            for batch in batched(input_records, _BATCH_SIZE, strict=False):
                self.groups[-1].extend(batch)
                yield from batch


class RecordGroup:
    """The records of one input. Each iteration reads them from the file again."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self.name = file, name
        self._batch_offsets: list[int] = []
        self._tracks_offset: int | None = None

    def __iter__(self) -> Iterator[ResultRecord]:
        for offset in self._batch_offsets:
            yield from self._load(offset)

    def extend(self, records: tuple[ResultRecord, ...]) -> None:
        self._batch_offsets.append(self._dump(records))

    def load_tracks(self) -> list[Track]:
        """Return the tracks of the complete group. They are collected once, and then buffered too."""
        if self._tracks_offset is not None:
            return self._load(self._tracks_offset)
        tracks = list(collect_tracks(self))
        self._tracks_offset = self._dump(tracks)
        return tracks

    def _dump(self, value: object) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        pickle.dump(value, self._file)
        return offset

    def _load(self, offset: int) -> Any:
        self._file.seek(offset)
        return pickle.load(self._file)
