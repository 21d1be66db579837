#!/usr/bin/env bash
# Installs stance_jax, trains MoLE on the embedded sample, scores it and labels a few new texts.
# Usage: launch/quickstart.sh [WORKDIR]
set -euo pipefail
# shellcheck source=launch/environment.sh
source "$(dirname "$0")/environment.sh"
install_package ""
workdir=${1:-$checkout/runs/quickstart}

printf '\nTraining on the sample, which a language model wrote and labelled.\n'
stance-jax train --config=quickstart --workdir="$workdir"

printf '\nScoring the restored checkpoint on held-out rows.\n'
stance-jax evaluate --model="$workdir" --split=test

printf '\nLabelling new texts.\n'
cat > "$workdir/new.csv" <<'ROWS'
text,target
The new trams are wonderful and I ride them every day,trams
What an awful waste of money those trams are,trams
The post office closes at five on Fridays,trams
ROWS
stance-jax predict --model="$workdir" --labels=favor,against,none \
  --input="$workdir/new.csv" --output="$workdir/labelled.csv"
cat "$workdir/labelled.csv"
printf '\nTo use the stance-jax command yourself: source %s/bin/activate\n' "$venv"
