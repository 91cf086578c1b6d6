#!/bin/sh
# Runs one turn in the current folder, and prints the answer. It needs socat and jq.
#
#   ask.sh 'what is in this folder?'
set -eu
prompt=${1:?usage: ask.sh PROMPT}
cxagent daemon start
socket=$(cxagent daemon socket)

# call METHOD PARAMS: the daemon hangs up once it has answered, and -t makes socat wait for that.
call() {
    jq -nc --arg method "$1" --argjson params "$2" '{jsonrpc: "2.0", id: 1, $method, $params}' |
        socat -t 86400 - "UNIX-CONNECT:\"$socket\"" |
        jq -nc 'input | .result // (.error.message + "\n" | halt_error(1))'
}

session=$(call session/create "$(jq -n --arg cwd "$PWD" '{$cwd, onAsk: "deny"}')")
session=$(printf %s "$session" | jq '{sessionId: .id}')
call session/prompt "$(printf %s "$session" | jq --arg text "$prompt" '. + {$text}')" >/dev/null
ended=$(call session/wait "$session")
call session/close "$session" >/dev/null

printf %s "$ended" |
    jq -r 'if .outcome == "completed" then .text else (.error.message // .outcome) + "\n" | halt_error(1) end'
