# shellcheck shell=bash
# ACP: acpx drives the bridge, and all that the bridge sends is checked against the published schema.

: "${scripts:?}" "${work:?}" "${cxagent:?}" "${installed:?}"

interop_acp() {
  have jq || die "jq is missing; install it and try again"
  npm_install acp acpx@0.19.1 @agentclientprotocol/sdk@2.12.1 ajv@8.20.0
  export CXAGENT_CONFIG_DIR=$work/config HOME=$work/home CXAGENT=$cxagent TRAFFIC=$work/traffic
  mkdir "$CXAGENT_CONFIG_DIR" "$HOME" "$TRAFFIC" "$work/folder"
  cd "$work/folder" || exit
  echo '{"providers": {"mock": {"kind": "mock", "contextWindow": 100000}}}' >"$CXAGENT_CONFIG_DIR/config.json"
  cat >"$work/bridge" <<'SH'
#!/usr/bin/env bash
exec "$CXAGENT" acp < <(exec tee "$TRAFFIC/$$.in") > >(exec tee "$TRAFFIC/$$.out")
SH
  chmod +x "$work/bridge"
  trap '"$cxagent" daemon stop' EXIT

  prompts_and_permissions
  resume_and_cancel
  what_acpx_never_asks
  NODE_PATH=$installed/acp/node_modules node "$scripts/lib/acp-schema.cjs" "$TRAFFIC"/*.out
}

client() { acpx --agent "$work/bridge" --ttl 60 --timeout 120 --format json --json-strict "$@"; }

# saw WHAT FILTER: one of the messages on stdin must satisfy the jq filter.
saw() {
  local messages
  messages=$(cat)
  [[ $(jq --slurp "any(.[]; $2)" <<<"$messages") == true ]] || die "$1: no message has $2 in $messages"
  say "ok: $1"
}

prompts_and_permissions() {
  local write='call write_file {"path": "a.txt", "content": "one\n"}'
  client exec hello | saw "a prompt" '.result.stopReason == "end_turn"'
  # acpx exits with 5 after it has denied something.
  { client --deny-all exec "$write" || true; } | saw "a denial" '.params.update.status == "failed"'
  [[ ! -e a.txt ]] || die "a denied call was run"
  client --approve-all exec "$write" | saw "a permission request" '.params.toolCall.content[0].newText == "one\n"'
  [[ $(cat a.txt) == one ]] || die "an allowed call was not run"
  client --approve-all exec 'call run_shell {"command": "cat a.txt"}' | saw "a command" '.params.update.status == "completed"'
  client exec 'call todowrite {"todos": [{"text": "Test"}]}' | saw "a plan" '.params.update.entries[0].content == "Test"'
  client exec /help | saw "a slash command" '.params.update.content.text // "" | contains("/rename")'
}

# After `sessions new`, acpx starts another bridge and resumes the session there.
resume_and_cancel() {
  client sessions new >/dev/null
  client prompt 'sleep 100' >"$work/cancelled" &
  until grep -q agent_message_chunk "$work/cancelled"; do
    kill -0 $! || die "the prompt ended before its cancel: $(cat "$work/cancelled")"
    sleep 0.1
  done
  client cancel >/dev/null
  wait $!
  saw "a cancel" '.result.stopReason == "cancelled"' <"$work/cancelled"
  cat "$TRAFFIC"/*.in | saw "a resume" '.method == "session/resume"'
  client prompt again | saw "a prompt after the cancel" '.result.stopReason == "end_turn"'
  client set-mode always-ask >/dev/null
  client set delegation single >/dev/null
  "$cxagent" sessions --json | saw "options" '.[0] | .edits == "always-ask" and .delegation == "single"'
  client sessions list >/dev/null
  client sessions close >/dev/null
}

# So that the schema also sees a replay, a form, a notice, a withdrawn request and an error.
what_acpx_never_asks() {
  local id place ask='call ask_user {"questions": [{"question": "Which?", "options": [{"label": "This"}]}]}'
  id=$("$cxagent" run --detach "$ask")
  place=$(jq --null-input --compact-output --arg id "$id" '{sessionId: $id, cwd: $ENV.PWD, mcpServers: []}')
  # shellcheck disable=SC2094 # The requests wait for what the bridge writes.
  {
    request 1 initialize '{"protocolVersion": 1, "clientCapabilities": {"elicitation": {"form": {}}, "session": {"notices": {}}}}'
    request 2 session/load "$place"
    awaited elicitation/create
    "$cxagent" answer "$id" 1 >&2
    awaited 'ask_user '
    request 3 session/set_mode "{\"sessionId\": \"$id\", \"modeId\": \"none\"}"
    request 4 session/close "$place"
    awaited '"id":4'
    request 5 session/delete "$place"
    awaited '"id":5'
  } | "$work/bridge" >"$work/replies"
  saw "a withdrawn form" '.method == "$/cancel_request"' <"$work/replies"
}

request() { printf '{"jsonrpc": "2.0", "id": %s, "method": "%s", "params": %s}\n' "$@"; }

awaited() {
  local deadline=$((SECONDS + 60))
  until grep -qsF "$1" "$work/replies"; do
    ((SECONDS < deadline)) || die "the bridge never sent $1"
    sleep 0.1
  done
}
