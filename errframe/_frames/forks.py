"""polars' threads do not survive `fork`, so a child that computes after its parent did would hang."""

import contextlib
import os
import re
from pathlib import Path

from errframe.exceptions import ErrframeError

_THREADS = Path("/proc/self/task")
_POLARS_THREAD = re.compile(r"polars-\d|async-executor")

_has_computed = False
_lost_its_threads = False


def refuse_if_forked() -> None:
    """Call this before any work on polars."""
    global _has_computed
    if _lost_its_threads:
        raise ErrframeError(
            "This process was forked after its parent had used polars, which would hang here. Start workers "
            "with `spawn`, as in multiprocessing.get_context('spawn')."
        )
    _has_computed = True


def _before_fork() -> None:
    """The user's own queries start the threads too, but only Linux shows that."""
    global _has_computed
    if _has_computed:
        return
    for name in _THREADS.glob("*/comm"):
        with contextlib.suppress(OSError):  # the thread has ended
            if _POLARS_THREAD.match(name.read_text(errors="replace")):
                _has_computed = True


def _in_child() -> None:
    global _lost_its_threads
    _lost_its_threads = _has_computed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
