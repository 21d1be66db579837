#!/usr/bin/env bash
# Installs the CUDA build into .venv, and runs a command on every GPU of this host.
# Usage: launch/gpu.sh [--dry-run] COMMAND [FLAGS...]
# As in: launch/gpu.sh train --config=mole --workdir=runs/mole --config.data.manual_dir=raw
# The build is for CUDA 12, which later drivers also run. CUDA=13 takes the one for CUDA 13.
set -euo pipefail
# shellcheck source=launch/dry_run.sh
source "$(dirname "$0")/dry_run.sh"
# shellcheck source=launch/environment.sh
source "$(dirname "$0")/environment.sh"
[[ $# -ge 1 && ${CUDA:-12} =~ ^1[23]$ ]] || usage

run install_package "[cuda${CUDA:-12}]"
# Naming the platform makes a missing driver an error, and not a slow run on the CPU.
become env JAX_PLATFORMS=cuda stance-jax "$@"
