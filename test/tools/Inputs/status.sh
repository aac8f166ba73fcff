# Usage: status.sh STATUS COMMAND...
expected=$1
shift
"$@" 2>&1
actual=$?
((actual == expected)) || { echo "the exit status is $actual, not $expected" >&2; exit 1; }
