#!/usr/bin/env bash
# Serves a chat model on 127.0.0.1, for `discover --llm_url=http://127.0.0.1:PORT/v1`.
# Usage: launch/llm_server.sh [--dry-run] [MODEL] [PORT]
# A .gguf file goes to llama.cpp's llama-server. A Hugging Face name or folder goes to
# `transformers serve`, which the dev extra installs. The default model only shows the protocol:
# it is too small to find targets.
set -euo pipefail
# shellcheck source=launch/dry_run.sh
source "$(dirname "$0")/dry_run.sh"
model=${1:-HuggingFaceTB/SmolLM2-135M-Instruct}
port=${2:-8089}

if [[ $model == *.gguf ]]; then
  become llama-server --model "$model" --host 127.0.0.1 --port "$port" --offline
else
  become transformers serve "$model" --host 127.0.0.1 --port "$port" --dtype "${DTYPE:-float32}"
fi
