#!/usr/bin/env bash
# Installs the CUDA build into .venv, and runs a command on every GPU of this host.
# Usage: launch/gpu.sh [--dry-run] COMMAND [FLAGS...]
# As in: launch/gpu.sh train --config=mole --workdir=runs/mole --config.data.manual_dir=raw
set -euo pipefail
# shellcheck source=launch/dry_run.sh
source "$(dirname "$0")/dry_run.sh"
# shellcheck source=launch/environment.sh
source "$(dirname "$0")/environment.sh"
[[ $# -ge 1 ]] || usage

run install_package "[cuda]"
# Naming the platform makes a missing driver an error, and not a slow run on the CPU.
become env JAX_PLATFORMS=cuda stance-jax "$@"
