#!/usr/bin/env bash
# Trains and scores what docs/results.md sets beside Hardalov et al. (2021). Run again, it goes on.
# Usage: launch/benchmark.sh [--dry-run] MANUAL_DIR WORKDIR universal|mole|folds...
# It leaves its scores in WORKDIR/results. STANCE_JAX names the program.
set -euo pipefail
# shellcheck source=launch/dry_run.sh
source "$(dirname "$0")/dry_run.sh"
[[ $# -ge 3 ]] || usage
raw=$1 workdir=$2 program=${STANCE_JAX:-stance-jax} rows=3000
shift 2

roberta=FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b
held_out=perspectrum,semeval2016t6
others=arc,iac1,poldeb,scd,emergent,fnc1,mtsd,rumor,semeval2019t7,wtwt,argmin,ibmcs

# score NAME FLAGS...: test is scored once.
score() {
  local output=$workdir/results/$1.json
  shift
  [[ -f $output ]] || run "$program" evaluate --manual_dir="$raw" --limit=$rows --output="$output" "$@"
}

mole() {
  local recipe=(--config=mole --config.model.encoder="$roberta" --config.data.manual_dir="$raw"
    --config.data.datasets="$others,vast" --config.train.batch_size=32
    --config.train.checkpoint_every=100) rate=RATE drawn=DRAWN mapping
  run "$program" sweep "${recipe[@]}" --workdir="$workdir/mole_sweep" --config.train.steps=200 \
    --config.data.dev_limit=150 --grid=train.learning_rate=3e-5,6e-5 \
    --grid=train.batch_by=square_root,label_root
  # The sweep's fifth column is the dev score.
  $dry_run ||
    IFS=, read -r rate drawn _ < <(tail -n +2 "$workdir/mole_sweep/sweep.csv" | sort -t, -k5,5gr)
  run "$program" train "${recipe[@]}" --workdir="$workdir/mole" --config.train.steps=4400 \
    --config.train.eval_every=1100 --config.data.dev_limit=300 \
    --config.train.learning_rate="$rate" --config.train.batch_by="$drawn"
  score mole --model="$workdir/mole"
  for mapping in hard weak soft; do
    score "mole_$mapping" --model="$workdir/mole" --datasets=$held_out --mapping=$mapping \
      --label_vectors="$roberta"
  done
}

folds() {
  local first=arc+poldeb+emergent+mtsd+argmin second=iac1+perspectrum+rumor+wtwt+vast
  local third=scd+fnc1+semeval2016t6+semeval2019t7+ibmcs
  run "$program" study --config=transfer --workdir="$workdir/transfer" --config.study.systems=universal \
    --config.data.manual_dir="$raw" --config.data.datasets="$others,$held_out,vast/sound" \
    --config.study.held_out=$first,$second,$third --config.data.eval_limit=$rows
  run mkdir -p "$workdir/results"
  run cp "$workdir/transfer/results.json" "$workdir/results/transfer.json"
}

for part in "$@"; do
  case $part in
    universal) score universal --model=universal --datasets="$others,$held_out,vast/sound" ;;
    mole) mole ;;
    folds) folds ;;
    *) usage ;;
  esac
done
