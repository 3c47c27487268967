"""`X | MaybeNone` is None only in cases that the caller selects or tests otherwise, such as by the verdict.

As in typeshed, users' type checkers then demand no None check, and still accept one. irisure's own mypy settings make
STRICT_OPTIONAL true, so that its code must handle None.
"""

from typing import Any

STRICT_OPTIONAL = False

if not STRICT_OPTIONAL:
    type MaybeNone = Any
else:
    type MaybeNone = None  # type: ignore[no-redef, unused-ignore]
