#!/usr/bin/env bash
# Installs the Debian packages that Floe needs and this machine lacks, and any that are given as arguments.
set -euo pipefail

packages=(
  build-essential cmake ninja-build python3-venv time
  clang-22 clang-format-22 libclang-22-dev
  llvm-22-dev llvm-22-tools libpolly-22-dev libmlir-22-dev mlir-22-tools
  # What LLVM's static libraries are linked with.
  libffi-dev libxml2-dev libz3-dev libzstd-dev zlib1g-dev
  "$@"
)

if ! command -v cargo >/dev/null; then
  echo "error: cargo is not on PATH. Floe needs Rust 1.95 or later: see https://rustup.rs" >&2
  exit 1
fi
if ! command -v dpkg-query >/dev/null; then
  echo "note: this is not Debian, so Floe assumes that the equivalents of these are installed: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

sudo=()
(($(id -u) == 0)) || sudo=(sudo)
echo "Installing ${missing[*]}"
# One unreachable source fails the update, though the others may have all that is missing.
"${sudo[@]}" apt-get update -qq || true
if ! "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"; then
  echo "error: cannot install these packages: ${missing[*]}" >&2
  echo "help: as root, run: apt-get update && apt-get install ${missing[*]}" >&2
  echo "note: Debian 12 has LLVM 22 in bookworm-security. For other releases, see https://apt.llvm.org" >&2
  exit 1
fi
