#!/usr/bin/env bash
# Writes constraints.txt anew, with the latest versions that setup.py allows on each Python.
# Commit it once launch/test.sh has passed on every Python. It needs uv.
set -euo pipefail
cd "$(dirname "$0")/.."

# PyTorch is held at a release whose CPU build we test. CUDA's packages follow from the extras.
pins=$(
  printf 'uv\ntorch==2.13.0\n' |
    uv pip compile --quiet setup.py - --extra dev --universal --python-version 3.11 \
      --no-header --no-annotate | grep -Ev '^(nvidia-|cuda-|triton)'
)
printf '# The tested versions, written by launch/pin.sh.\n%s\n' "$pins" >constraints.txt
