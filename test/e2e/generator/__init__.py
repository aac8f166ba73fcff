"""Random valid programs, and the search for one that Floe gets wrong.

A seed names a program. Its results can be judged without a false alarm because every value knows how far rounding may
have moved it: an op that jumps (a comparison, a sort, a cast to an integer) takes only exact values, and all others
keep floats near 1, where their errors do not grow.
"""

import sys
from pathlib import Path

# Only the Python package partitions. Without an installed one, the search takes the checkout's.
sys.path.append(str(Path(__file__).parents[3] / "tools/python"))
