#!/usr/bin/env bash
# Makes the Python environment for the tests and the demo in the directory $1, unless it is up to date.
set -euo pipefail

venv=$1
requirements=$(dirname "$0")/../requirements.txt
# The copy is made last, so an interrupted installation is tried again.
installed=$venv/installed-requirements.txt

cmp -s "$requirements" "$installed" && exit 0
echo "Installing Python packages into $venv"
python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
cp "$requirements" "$installed"
