#!/bin/sh
# Written by `sidewire install`. Runs an agent, given by name or path, through sidewire, or direct if that is gone.
# Variables have long names because an exported one of the user's would reach the agent changed.
__sidewire_shims=@SHIMS@
__sidewire_recorded=@SIDEWIRE@
__sidewire_name=${1##*/}
__sidewire_agent=
[ "$1" = "$__sidewire_name" ] || __sidewire_agent=$1
shift

# The agent gets PATH without the shims, so a wrapper that looks for the next program of its name does not come back.
__sidewire_rest=$PATH:
__sidewire_path=
while [ -n "$__sidewire_rest" ]; do
  __sidewire_folder=${__sidewire_rest%%:*}
  __sidewire_rest=${__sidewire_rest#*:}
  [ "$__sidewire_folder" -ef "$__sidewire_shims" ] && continue
  __sidewire_path=$__sidewire_path:$__sidewire_folder
  __sidewire_file=${__sidewire_folder:-.}/$__sidewire_name
  [ "$__sidewire_file" -ef "$__sidewire_shims/$__sidewire_name" ] && continue
  [ -f "$__sidewire_file" ] && [ -x "$__sidewire_file" ] && : "${__sidewire_agent:=$__sidewire_file}"
done
PATH=${__sidewire_path#:}

# Agents that only an alias names. An aside's fork is started by its plain name too.
# shellcheck disable=SC2043
for __sidewire_file in @ALIASED@; do
  [ "${__sidewire_file##*/}" = "$__sidewire_name" ] && [ -x "$__sidewire_file" ] && : "${__sidewire_agent:=$__sidewire_file}"
done

if [ -z "$__sidewire_agent" ]; then
  printf '%s: command not found\n' "$__sidewire_name" >&2
  exit 127
fi

# A wrapper that names a shim by its path does come back.
export SIDEWIRE_SHIM_DEPTH="${SIDEWIRE_SHIM_DEPTH-}."
if [ ${#SIDEWIRE_SHIM_DEPTH} -gt 12 ]; then
  printf "sidewire: %s leads back to sidewire's shim; have it call the agent itself\n" "$__sidewire_agent" >&2
  exit 126
fi

export SIDEWIRE_SHIM_AGENT="$__sidewire_agent"
for __sidewire_file in "$(command -v sidewire)" "$__sidewire_recorded"; do
  [ -f "$__sidewire_file" ] && [ -x "$__sidewire_file" ] && exec "$__sidewire_file" run "$__sidewire_agent" "$@"
done
[ -t 2 ] && printf 'sidewire is gone, so %s runs without it. To end this notice, delete %s\n' \
  "$__sidewire_name" "${__sidewire_shims%/*}" >&2
exec "$__sidewire_agent" "$@"
