"""Lets a worker open the user's relative paths, whatever its own working directory is."""

import os
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class WorkingDirectory:
    """The directory in which the command was run."""

    path: str = field(default_factory=os.getcwd)

    def resolve_path(self, path: str | os.PathLike[str]) -> str:
        """Return an absolute path. A `.` component marks where the user's relative path starts."""
        return os.path.join(self.path, os.curdir, path)

    def restore_paths(self, text: str) -> str:
        """Undo `resolve_path` for every path in `text`, so that messages show paths as the user typed them."""
        return text.replace(self.resolve_path(""), "")
