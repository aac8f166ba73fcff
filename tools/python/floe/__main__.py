"""`python -m floe` is the `floe` command."""

import sys

from ._commands import floe

sys.exit(floe())
