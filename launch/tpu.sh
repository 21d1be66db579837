#!/usr/bin/env bash
# Installs stance_jax on every worker of a TPU VM or pod, and trains there. Run it where gcloud is.
# Usage: launch/tpu.sh [--dry-run] TPU_NAME ZONE REPOSITORY_URL [TRAIN FLAGS...]
# A pod needs a workdir that all its workers share, such as gs://BUCKET/run, and the data on each.
# It returns at once. Each worker logs to ~/stance.log, and `pkill stance-jax` there saves and stops.
# PYTHON names the workers' Python. By default it is their newest from 3.11 to 3.13.
set -euo pipefail
# shellcheck source=launch/dry_run.sh
source "$(dirname "$0")/dry_run.sh"
[[ $# -ge 4 ]] || usage
name=$1 zone=$2 repository=$3
shift 3

on_workers() { run gcloud compute tpus tpu-vm ssh "$name" --zone="$zone" --worker=all --command="$1"; }

installer=$(<"$(dirname "$0")/tpu_install.sh")
on_workers "$(quoted bash -c "$installer" install "stance_jax[tpu] @ git+$repository" "${PYTHON:-}")"
# Detached, so that it outlives the connection, and locked, so that it is not started twice.
on_workers "$(quoted nohup flock --nonblock stance.lock env JAX_PLATFORMS=tpu \
  stance-venv/bin/stance-jax train --detect_cluster "$@") >> stance.log 2>&1 &"
