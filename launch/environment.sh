# shellcheck shell=bash
# Sourced by the other scripts: makes .venv in the checkout, installs the package, and enters it.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${STANCE_JAX_VENV:-$checkout/.venv}

# install_package EXTRAS, as in install_package "[dev]". It does nothing when all is up to date.
install_package() {
  local python=${PYTHON:-python3} stamp="$venv/installed$1"
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "stance_jax needs Python 3.11 or later. Name one with PYTHON=/path/to/python." >&2
    return 1
  fi
  [ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
  export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH
  # Without cached bytecode, each start of TensorFlow takes many seconds.
  unset PYTHONDONTWRITEBYTECODE
  if ! cmp -s "$checkout/setup.py" "$stamp"; then
    [ -x "$venv/bin/uv" ] || pip install --quiet uv
    # Through pip, which honours a PIP_FIND_LINKS or index that offers PyTorch's small CPU build.
    if [[ $1 == *dev* ]]; then pip install --quiet "torch==2.13.0"; fi
    uv pip install --quiet --editable "$checkout$1"
    cp "$checkout/setup.py" "$stamp"
  fi
}
