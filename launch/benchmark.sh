#!/usr/bin/env bash
# Trains and scores what docs/results.md sets beside Hardalov et al. (2021). Run again, it goes on.
# Usage: launch/benchmark.sh [--dry-run] MANUAL_DIR WORKDIR universal|mole|folds...
# It leaves its scores in WORKDIR/results. STANCE_JAX names the program.
# With AT_ONCE=1, the runs of a part share one large GPU.
set -euo pipefail
# shellcheck source=launch/dry_run.sh
source "$(dirname "$0")/dry_run.sh"
[[ $# -ge 3 ]] || usage
raw=$1 workdir=$2 program=${STANCE_JAX:-stance-jax}
shift 2

roberta=FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b
held_out=perspectrum,semeval2016t6
others=arc,iac1/published,poldeb,scd,emergent,fnc1,mtsd,rumor,semeval2019t7,wtwt,argmin,ibmcs
comparable=arc,iac1/published,perspectrum,poldeb,scd,emergent,mtsd,semeval2016t6,semeval2019t7,wtwt
comparable+=,argmin,ibmcs,fnc1
test_rows=3000

started=()
# start COMMAND...: beside the others where AT_ONCE is set.
start() {
  if [[ -n ${AT_ONCE:-} ]]; then run "$@" & started+=($!); else run "$@"; fi
}

# A bare `wait` would pass over a run that failed.
finish() {
  local job status=0
  for job in ${started[@]+"${started[@]}"}; do wait "$job" || status=$?; done
  started=()
  return $status
}

# score NAME FLAGS...: test is scored once.
score() {
  local output=$workdir/results/$1.json
  shift
  [[ -f $output ]] ||
    start "$program" evaluate --manual_dir="$raw" --limit=$test_rows --output="$output" "$@"
}

mole() {
  local recipe=(--config=mole --config.model.encoder="$roberta" --config.data.manual_dir="$raw"
    --config.data.datasets="$others,vast/published" --config.data.dev_limit=300)
  local pilot draws=DRAWS rate=RATE mapping
  for pilot in domain:1e-5 square_root:3e-5; do
    start "$program" sweep "${recipe[@]}" --workdir="$workdir/pilots/${pilot%:*}" \
      --config.train.steps=110 --grid=train.batch_by="${pilot%:*}" \
      --grid=train.learning_rate="${pilot#*:}"
  done
  finish
  # A sweep's table begins with the grid's values, and its fifth column is the dev score.
  $dry_run || IFS=, read -r draws rate _ < <(
    tail -qn +2 "$workdir"/pilots/*/sweep.csv | LC_ALL=C sort -t, -k5,5gr
  )
  local best=$workdir/mole/$draws
  run "$program" train "${recipe[@]}" --workdir="$best" --config.train.batch_by="$draws" \
    --config.train.learning_rate="$rate" --config.train.steps=2200 \
    --config.train.eval_every=550 --config.train.checkpoint_every=110
  score mole --model="$best" --datasets=$others --precision=auto
  for mapping in hard weak soft; do
    score "mole_$mapping" --model="$best" --datasets=$held_out --mapping=$mapping \
      --label_vectors=$roberta
  done
}

folds() {
  local fold folds=(
    "arc,poldeb,emergent,mtsd,argmin"
    "iac1/published,perspectrum,wtwt,rumor,vast/sound"
    "scd,fnc1,semeval2016t6,semeval2019t7,ibmcs"
  )
  for fold in 0 1 2; do
    start "$program" train --config=universal --workdir="$workdir/folds/$fold" \
      --config.data.datasets="${folds[fold - 1]},${folds[fold - 2]}" \
      --config.data.manual_dir="$raw" --config.data.dev_limit=100 --config.train.steps=480
  done
  finish
  for fold in 0 1 2; do
    # The paper's figures for rumor and vast are on other rows than ours.
    score "fold_$fold" --model="$workdir/folds/$fold" --datasets="${folds[fold]%,rumor,*}" \
      --mapping=weak --precision=auto
  done
}

for part in "$@"; do
  case $part in
    universal) score universal --model=universal --datasets=$comparable ;;
    mole | folds) $part ;;
    *) usage ;;
  esac
  finish
done
