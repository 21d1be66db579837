#!/usr/bin/env bash
# Installs the development tools, then runs the linters and the tests. Arguments go to pytest.
set -euo pipefail
# shellcheck source=launch/environment.sh
source "$(dirname "$0")/environment.sh"
install_package "[dev]"
install_shellcheck
cd "$checkout"

ruff check .
ruff format --check .
mypy
lint-imports
pytest --numprocesses=2 --dist=loadfile "$@"
