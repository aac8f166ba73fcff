#!/usr/bin/env bash
# Generates docs/dialects from ODS. With --check, it changes nothing and fails if those pages are out of date.
set -euo pipefail
cd "$(dirname "$0")/.."

llvm=${MLIR_SYS_220_PREFIX:-/usr/lib/llvm-22}
pages=$(mktemp -d)
trap 'rm -r "$pages"' EXIT

generate() {
  local dialect=$1 ods=$2
  # Every op repeats its traits, which only C++ can use. `[TOC]` means nothing outside MLIR's own site.
  local edits='/^(Traits|Interfaces|Effects): |^\[TOC\]$|^<!--/d; s/ \((::)?[a-z:]+::[A-Za-z0-9]+\)$//; s/ +$//'
  # An instruction's description lists its fields, so the tables of them go.
  [[ $dialect != walrus && $dialect != neuron ]] || edits+='; /^#### (Attributes|Operands|Results):|^<|^\| (`|:|Operand|Result|&)/d'
  {
    echo "<!-- Generated from $ods by \`make docs\`. -->"
    "$llvm/bin/mlir-tblgen" "$ods" -gen-dialect-doc -dialect="$dialect" -op-include-regex="^${dialect}[.]" \
      -I "$llvm/include" -I support/mlir/include -I dialects/instruction/ods -I machine/isa -I "$(dirname "$ods")" |
      sed -E "$edits" | cat --squeeze-blank
  } >"$pages/$dialect.md"
}

generate floe dialects/module/ods/Floe.td
generate stablehlo dialects/hlo/ods/Hlo.td
generate chlo dialects/hlo/ods/Chlo.td
generate penguin dialects/penguin/ods/Penguin.td
generate walrus dialects/walrus/ods/Walrus.td
generate neuron dialects/neuron/ods/Neuron.td

if [[ ${1-} != --check ]]; then
  mkdir -p docs/dialects
  cp "$pages"/* docs/dialects
elif ! diff --recursive --brief "$pages" docs/dialects; then
  echo "error: the dialect reference is out of date. Run: make docs" >&2
  exit 1
fi
