#!/usr/bin/env bash
# Trains one run in several processes on this machine, which meet on 127.0.0.1.
# Usage: launch/local.sh [--dry-run] PROCESSES [TRAIN FLAGS...]
# With GPUs, process I takes GPU I. PORT sets where they meet, and STANCE_JAX the program.
set -euo pipefail
# shellcheck source=launch/dry_run.sh
source "$(dirname "$0")/dry_run.sh"
[[ $# -ge 2 && $1 =~ ^[1-9][0-9]*$ ]] || usage
count=$1
shift

processes=()
for ((index = 0; index < count; index++)); do
  command=(env JAX_LOCAL_DEVICE_IDS="$index" "${STANCE_JAX:-stance-jax}" train
    --coordinator="127.0.0.1:${PORT:-8476}" --process_count="$count" --process_index="$index" "$@")
  if $dry_run; then
    run "${command[@]}"
  else
    "${command[@]}" &
    processes+=($!)
  fi
done

trap 'kill -TERM "${processes[@]}" 2>/dev/null || true' INT TERM
status=0
for process in "${processes[@]}"; do
  # A signal ends a wait early, while the process is still saving.
  until wait "$process"; do
    status=$?
    kill -0 "$process" 2>/dev/null || break
  done
done
exit "$status"
