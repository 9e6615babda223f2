#!/bin/sh
# Claude Code runs its commands, hooks and MCP servers through this, which gives them the user's own proxy and CA
# variables in place of sidewire's. The last argument is the command. A shell that calls it first says its own name.
shell=/bin/sh
if [ $# -gt 1 ]; then
  shell=${1#-}
  shell=${shell#-}
  shift
fi
this=${CLAUDE_CODE_SHELL_PREFIX-}
prefix=${SIDEWIRE_SHELL_PREFIX-}
case ${HTTPS_PROXY-} in
  *"@${SIDEWIRE_LISTENER-}") eval "$("$SIDEWIRE_BIN" internal environment 2>/dev/null </dev/null)" ;;
esac
# A sandbox has set its own proxy, and cannot ask the listener.
if [ "${NODE_EXTRA_CA_CERTS-}" = "${SIDEWIRE_CA-none}" ]; then
  unset NODE_EXTRA_CA_CERTS
  [ -z "$SIDEWIRE_OWN_CA" ] || export NODE_EXTRA_CA_CERTS="$SIDEWIRE_OWN_CA"
fi
# The user's own prefix, as it is now or else as it was at the start: a program, and its arguments from the last ` -`.
[ "${CLAUDE_CODE_SHELL_PREFIX-}" = "$this" ] || prefix=${CLAUDE_CODE_SHELL_PREFIX-}
if [ -n "$prefix" ]; then
  program=${prefix% -*}
  exec "$shell" -c "\"\$1\"${prefix#"$program"} \"\$2\"" "$shell" "$program" "$1"
fi
exec "$shell" -c "$1"
