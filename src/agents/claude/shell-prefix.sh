#!/bin/bash -p
# Claude Code runs its commands, hooks and MCP servers through this, which gives them the user's own proxy and CA
# variables in place of sidewire's. The last argument is the command. A shell that calls it first says its own name.
#
# Other shells drop variables with names like `my-key`, and the options keep Bash from reading a start-up file.
sidewire_shell=("$BASH" --norc -p)
if [ $# -gt 1 ]; then
  sidewire_name=${1#-}
  sidewire_shell=("${sidewire_name#-}")
  shift
fi
sidewire_this=${CLAUDE_CODE_SHELL_PREFIX-}
sidewire_prefix=${SIDEWIRE_SHELL_PREFIX-}
case ${HTTPS_PROXY-} in
  *"@${SIDEWIRE_LISTENER-}") eval "$("$SIDEWIRE_BIN" internal environment 2>/dev/null </dev/null)" ;;
esac
# A sandbox has set its own proxy, and cannot ask the listener.
if [ "${NODE_EXTRA_CA_CERTS-}" = "${SIDEWIRE_CA-none}" ]; then
  unset NODE_EXTRA_CA_CERTS
  [ -z "$SIDEWIRE_OWN_CA" ] || export NODE_EXTRA_CA_CERTS="$SIDEWIRE_OWN_CA"
fi
# The user's own prefix, as it is now or else as it was at the start: a program, and its arguments from the last ` -`.
[ "${CLAUDE_CODE_SHELL_PREFIX-}" = "$sidewire_this" ] || sidewire_prefix=${CLAUDE_CODE_SHELL_PREFIX-}
if [ -n "$sidewire_prefix" ]; then
  sidewire_program=${sidewire_prefix% -*}
  exec "${sidewire_shell[@]}" -c "\"\$1\"${sidewire_prefix#"$sidewire_program"} \"\$2\"" "${sidewire_shell[0]}" "$sidewire_program" "$1"
fi
exec "${sidewire_shell[@]}" -c "$1"
