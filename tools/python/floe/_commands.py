"""The commands that pip installs. Each hands the process over to the code of its binary."""

import signal
import sys

from . import _native


def floe() -> int:
    _restore_signals()
    # -P keeps a `floe.py` in the current directory from standing in for the package.
    return _native.floe_main([sys.executable, "-P", "-m", "floe"], sys.argv[1:])


def penguin_opt() -> int:
    _restore_signals()
    return _native.penguin_main(sys.argv)


def walrus_opt() -> int:
    _restore_signals()
    return _native.walrus_main(sys.argv)


def _restore_signals() -> None:
    """Undoes what Python does at start-up and Rust does not. Python would act on Ctrl-C only once the command ended."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
