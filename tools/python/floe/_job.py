"""Runs native work so that Ctrl-C can stop it."""

import logging
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from typing import Concatenate, ParamSpec, TypeVar

from . import _fork
from ._errors import CompileWarning
from ._native import Job

P = ParamSpec("P")
T = TypeVar("T")


def run(work: Callable[Concatenate[Job, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Python handles a signal only on the main thread and between bytecodes, so the work gets a thread of its own.

    An interrupt is raised here at once. The work ends at its next pass or instruction, and the interpreter waits for
    that before it exits.
    """
    _fork.check_process()
    job, outcome = Job(), Future[T]()

    def attempt() -> None:
        try:
            with _fork.kept_out():
                result = work(job, *args, **kwargs)
            outcome.set_result(result)
        except BaseException as error:
            outcome.set_exception(error)

    try:
        _start(attempt)
        outcome.exception()
    finally:
        job.stop()
    for kind, text in job.messages():
        if kind == "warning":
            warnings.warn(text, CompileWarning, stacklevel=_frames_to_user())
        else:
            logging.getLogger("floe").log(logging.INFO if kind == "finding" else logging.DEBUG, text)
    return outcome.result()


def _start(task: Callable[[], None]) -> None:
    try:
        threading.Thread(target=task, name="floe", daemon=False).start()
    except RuntimeError:
        # From 3.12, Python starts no thread while it exits.
        task()


def _frames_to_user() -> int:
    depth = 1
    while (frame := sys._getframe(depth)).f_globals.get("__package__") == __package__ and frame.f_back:
        depth += 1
    return depth
