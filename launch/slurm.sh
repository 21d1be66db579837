#!/usr/bin/env bash
# Submits one run on several nodes, or a study as an array followed by a job that gathers it.
# Usage: launch/slurm.sh [--dry-run] train NODES GPUS_A_NODE [TRAIN FLAGS...]
#        launch/slurm.sh [--dry-run] study SHARES GPUS_A_SHARE [STUDY FLAGS...]
# stance-jax must be on the PATH. Set the rest through Slurm's own variables, such as
# SBATCH_PARTITION, SBATCH_ACCOUNT and SBATCH_TIMELIMIT.
set -euo pipefail
# shellcheck source=launch/dry_run.sh
source "$(dirname "$0")/dry_run.sh"
[[ $# -ge 4 && $2 =~ ^[1-9][0-9]*$ && $3 =~ ^[1-9][0-9]*$ ]] || usage
kind=$1 count=$2 gpus=$3
shift 3
# SIGTERM comes two minutes before the time limit, so that the run can save. Submit again to go on.
submit=(sbatch --parsable --requeue --signal=TERM@120 --gpus-per-node="$gpus" --cpus-per-task="${CPUS:-8}")

case $kind in
  train)
    run "${submit[@]}" --job-name=stance-train --nodes="$count" --ntasks-per-node="$gpus" \
      --wrap="exec srun --kill-on-bad-exit $(quoted stance-jax train --detect_cluster "$@")"
    ;;
  study)
    study="exec srun $(quoted stance-jax study "$@")"
    array=("${submit[@]}" --job-name=stance-study --array="0-$((count - 1))"
      --wrap="$study --share=\$SLURM_ARRAY_TASK_ID/$count")
    if $dry_run; then run "${array[@]}" && job=JOB; else job=$("${array[@]}"); fi
    # The last job also computes whatever a share left unfinished.
    run "${submit[@]}" --job-name=stance-gather --dependency="afterany:${job%%;*}" --wrap="$study"
    ;;
  *) usage ;;
esac
