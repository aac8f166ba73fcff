#!/bin/bash
# Fuzzes the targets that are named, or all, each for $FUZZ_SECONDS. A finding is left in fuzz/artifacts.
set -euo pipefail
cd "$(dirname "$0")"

command -v cargo-fuzz > /dev/null || cargo install --locked cargo-fuzz
# The libraries are the versions that Floe ships with.
cp ../Cargo.lock .

for target in ${*:-$(cargo fuzz list)}; do
  dictionary=()
  [[ -f corpus/$target.dict ]] && dictionary=("-dict=corpus/$target.dict")
  # The sanitizers need a nightly compiler. Overflow checks and debug assertions are on.
  cargo fuzz run --sanitizer none --codegen-units 16 "$target" -- \
    -max_total_time="${FUZZ_SECONDS:-600}" -max_len=8192 -timeout=30 -print_final_stats=1 "${dictionary[@]}"
done
