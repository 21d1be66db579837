# shellcheck shell=bash
# What tpu.sh runs on each worker. Its arguments are the package and, unless empty, the Python.
set -euo pipefail
fail() { echo "$(hostname): $1" >&2 && exit 1; }

flock --nonblock stance.lock true || fail "a run is under way. Stop it with: pkill stance-jax"
if [[ ! -x stance-venv/bin/pip ]]; then
  for python in ${2:-python3.13 python3.12 python3.11 python3} ""; do
    [[ -n $python ]] || fail "no Python of 3.11 or later. Install one, and name it with PYTHON."
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then break; fi
  done
  "$python" -m venv stance-venv
fi
stance-venv/bin/pip install --quiet "$1"
# pip keeps the old code while the version number is the same.
stance-venv/bin/pip install --quiet --force-reinstall --no-deps "$1"
