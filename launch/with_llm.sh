#!/usr/bin/env bash
# Starts a chat model on this computer, labels a table with it, and stops it again.
# Usage: launch/with_llm.sh MODEL predict|discover FLAGS...
# MODEL is as for llm_server.sh. PORT replaces 8089, and STANCE_JAX names the program.
set -euo pipefail
# shellcheck source=launch/dry_run.sh
source "$(dirname "$0")/dry_run.sh"
if [[ ${2:-} != predict && ${2:-} != discover ]] || $dry_run; then usage; fi
model=$1 port=${PORT:-8089}
url=http://127.0.0.1:$port
export no_proxy=127.0.0.1${no_proxy:+,$no_proxy}

fail() { echo "error: $1" >&2 && exit 1; }

command -v curl >/dev/null || fail "There is no program curl. Install it."
if [[ $model == *.gguf ]]; then
  [[ -f $model ]] || fail "There is no file $model."
  command -v llama-server >/dev/null || fail "There is no program llama-server. Install llama.cpp."
fi
if (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
  fail "Another program listens on port $port. Stop it, or set PORT."
fi

log=$(mktemp)
bash "$(dirname "$0")/llm_server.sh" "$model" "$port" &>"$log" &
server=$!
trap 'kill "$server" 2>/dev/null || true; wait; rm -f "$log"' EXIT

echo "Starting $model." >&2
until curl --silent --fail --output /dev/null "$url/health"; do
  if ! kill -0 "$server" 2>/dev/null; then
    tail -n 5 "$log" >&2
    fail "The server for $model did not start. Its last lines are above."
  fi
  sleep 0.5
done
"${STANCE_JAX:-stance-jax}" "$2" --llm_url="$url/v1" --llm_model="$model" "${@:3}"
