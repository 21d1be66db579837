#!/usr/bin/env bash
# Installs the parts beside this script into a new folder, with no network.
# Usage: bash unbundle.sh FOLDER && source FOLDER/activate
# PYTHON names the interpreter, whose version must be the one that made the bundle.
set -euo pipefail
fail() { echo "error: $1" >&2 && exit 1; }
[[ $# -eq 1 ]] || fail "name one folder to install into."
[[ ! -e $1 || -z $(ls -A "$1") ]] || fail "$1 exists already. Name a new or empty folder."
parts=$(cd "$(dirname "$0")" && pwd) python=${PYTHON:-python3}
(cd "$parts" && sha256sum --check --quiet SHA256SUMS) || fail "copy the parts named above again."

mkdir -p "$1"
folder=$(cd "$1" && pwd)
trap '[[ -f $folder/activate ]] || find "$folder" -mindepth 1 -delete' EXIT
cut -d ' ' -f 3 "$parts/SHA256SUMS" | (cd "$parts" && xargs cat) | tar -x -C "$folder"
version=$("$python" -c 'import sys; print("{}.{}".format(*sys.version_info))')
[[ $version == "$(<"$folder/python")" ]] ||
  fail "the bundle is for Python $(<"$folder/python"), and this is $version. Name one with PYTHON."
if [[ -f $folder/cache.tar.gz ]]; then
  mkdir "$folder/cache" && tar -x -f "$folder/cache.tar.gz" -C "$folder/cache"
fi

"$python" -m venv --without-pip "$folder/venv"
pip=("$folder"/wheels/pip-*.whl)
"$folder/venv/bin/python" "${pip[0]}/pip" --isolated install --quiet --no-index \
  --no-deps --disable-pip-version-check "$folder"/wheels/*.whl
rm -rf "$folder/wheels" "$folder/cache.tar.gz"
packages=$folder/venv/lib/python$version/site-packages
echo "$folder" >"$packages/benchmarks.pth"
if [[ -f $folder/installed.txt ]]; then # The rest is the host's own.
  "$python" -c 'import site; print(*site.getsitepackages(), site.getusersitepackages(), sep="\n")' \
    >"$packages/host.pth"
fi

printf 'source %q\nexport HF_HUB_OFFLINE=1 HF_HUB_CACHE=%q XDG_CACHE_HOME=%q\n' \
  "$folder/venv/bin/activate" "$folder/models/hub" "$folder/cache" >"$folder/activate"
echo "Installed. Now run: source $(printf %q "$folder/activate") && stance-jax check" >&2
