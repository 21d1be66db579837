# shellcheck shell=bash
# Sourced by the other scripts. With --dry-run as the first argument, commands are only printed.

dry_run=false
if [[ ${1:-} == --dry-run ]]; then
  dry_run=true
  shift
fi

if [[ " $* " == *" --dry-run "* ]]; then
  echo "--dry-run must be the first argument." >&2 && exit 2
fi

quoted() { printf '%q ' "$@" | sed 's/ $//'; }
run() { if $dry_run; then quoted "$@" && echo; else "$@"; fi; }
# The command takes the script's place, so that signals reach it.
become() { if $dry_run; then run "$@"; else exec "$@"; fi; }
# Prints the comment at the top of the script.
usage() { sed -n '2,/^[^#]/s/^# //p' "$0" >&2 && exit 2; }
