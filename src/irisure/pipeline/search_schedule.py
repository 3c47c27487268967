"""Exponential backoff for a video's thorough searches, since one that failed usually fails in the next frame too."""

from dataclasses import dataclass

MAX_SEARCH_DELAY = 16  # frames


@dataclass
class SearchSchedule:
    _remaining_frames: int = 0
    _next_delay: int = 1

    @property
    def is_due(self) -> bool:
        """Whether the current frame may be searched thoroughly."""
        return not self._remaining_frames

    def record_frame(self, is_accepted: bool) -> None:
        if not self.is_due:
            self._remaining_frames -= 1
        elif is_accepted:
            self._next_delay = 1
        else:
            self._remaining_frames, self._next_delay = self._next_delay, min(2 * self._next_delay, MAX_SEARCH_DELAY)
