#!/usr/bin/env bash
# Submits one run on several nodes, or an array of shares followed by a job that gathers them.
# Usage: launch/slurm.sh [--dry-run] train NODES GPUS_A_NODE [TRAIN FLAGS...]
#        launch/slurm.sh [--dry-run] study|predict SHARES GPUS_A_SHARE [FLAGS...]
# stance-jax must be on the PATH. CPUS sets the cores of each process, by default 8. Set the rest
# through Slurm's own variables, such as SBATCH_PARTITION, SBATCH_ACCOUNT and SBATCH_TIMELIMIT.
set -euo pipefail
# shellcheck source=launch/dry_run.sh
source "$(dirname "$0")/dry_run.sh"
[[ $# -ge 4 && $2 =~ ^[1-9][0-9]*$ && $3 =~ ^[1-9][0-9]*$ ]] || usage
kind=$1 count=$2 gpus=$3 cpus=--cpus-per-task=${CPUS:-8}
shift 3
# SIGTERM comes two minutes before the time limit, so that the run can save. Submit again to go on.
submit=(sbatch --parsable --requeue --signal=TERM@120 --gpus-per-node="$gpus" "$cpus")
# Some Slurm versions do not pass the cores on to srun. Naming the platform makes a failure of
# CUDA an error, and not a slow run on the CPU.
task=(srun --kill-on-bad-exit "$cpus" env JAX_PLATFORMS=cuda stance-jax "$kind")

case $kind in
  train)
    run "${submit[@]}" --job-name=stance-train --nodes="$count" --ntasks-per-node="$gpus" \
      --wrap="exec $(quoted "${task[@]}" --detect_cluster "$@")"
    ;;
  study | predict)
    whole="exec $(quoted "${task[@]}" "$@")"
    array=("${submit[@]}" --job-name="stance-$kind" --array="0-$((count - 1))"
      --wrap="$whole --share=\$SLURM_ARRAY_TASK_ID/$count")
    if $dry_run; then run "${array[@]}" && job=JOB; else job=$("${array[@]}"); fi
    # The last job also computes whatever a share left unfinished.
    run "${submit[@]}" --job-name=stance-gather --dependency="afterany:${job%%;*}" --wrap="$whole"
    ;;
  *) usage ;;
esac
