# shellcheck shell=bash
# Written by `sidewire install`, for interactive bash and zsh. What it defines also works once the shims are gone.
case $- in *i*) ;; *) return 0 ;; esac
[ -n "${BASH_VERSION-}${ZSH_VERSION-}" ] || return 0

__sidewire_shims=@SHIMS@
case $PATH in "$__sidewire_shims":*) ;; *)
  PATH=:$PATH:
  PATH=${PATH//":$__sidewire_shims:"/:}
  PATH=$__sidewire_shims${PATH%:}
  ;;
esac
# Bash would remember a shim that has been removed.
[ -z "${BASH_VERSION-}" ] || shopt -s checkhash

function __sidewire_run {
  if [ -x "${__sidewire_shims-}/${1##*/}" ]; then "$__sidewire_shims/../run" "$@"; else "$@"; fi
}

# shellcheck disable=SC2043
for __sidewire_name in @AGENTS@; do
  # Version managers and installers keep putting their own folders first.
  typeset -f "$__sidewire_name" >/dev/null || eval "function $__sidewire_name {
    PATH=\${__sidewire_shims:+\$__sidewire_shims:}\$PATH command $__sidewire_name \"\$@\"
  }"
  # An alias that gives the agent's path would pass both.
  alias "$__sidewire_name" >/dev/null 2>&1 || continue
  __sidewire_alias=$(alias "$__sidewire_name")
  eval "__sidewire_alias=${__sidewire_alias#*=}"
  case "$__sidewire_alias " in [/~.\$\"\']*/"$__sidewire_name"[\ \"\']*)
    # shellcheck disable=SC2139
    alias "$__sidewire_name=__sidewire_run $__sidewire_alias"
    ;;
  esac
done
unset __sidewire_name __sidewire_alias
