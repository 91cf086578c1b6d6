# shellcheck shell=bash
# MCP: the reference servers, and the client scenarios of the conformance suite.

: "${scripts:?}" "${work:?}" "${cxagent:?}"

interop_mcp() {
  have jq || die "jq is missing; install it and try again"
  npm_install mcp @modelcontextprotocol/{server-everything@2026.8.31,server-filesystem@2026.8.31,conformance@0.2.0-alpha.12}
  reference_servers
  conformance_scenarios
}

# Becomes a Node program whose servers name no address, and so would listen on all.
on_loopback() {
  cat >"$work/loopback.cjs" <<'JS'
const server = require("node:net").Server.prototype, listen = server.listen;
server.listen = function (port, ...rest) {
  // With a name to look up, the port would not be known on return, as callers expect.
  const handle = require("node:net")._createServerHandle("127.0.0.1", Number(port), 4);
  return listen.call(this, handle, ...rest.filter((argument) => typeof argument == "function"));
};
JS
  NODE_OPTIONS="--require $work/loopback.cjs" exec "$@"
}

reference_servers() {
  local port server
  port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
  PORT=$port on_loopback mcp-server-everything streamableHttp >"$work/http.log" 2>&1 &
  # shellcheck disable=SC2064 # The process id is wanted as it is now.
  trap "kill $!; '$cxagent' daemon stop" EXIT
  until grep -q listening "$work/http.log"; do
    kill -0 $! || die "server-everything did not start: $(cat "$work/http.log")"
    sleep 0.1
  done

  export CXAGENT_CONFIG_DIR=$work/config
  mkdir "$work/config" "$work/folder"
  cd "$work/folder" || exit
  cat >"$work/config/config.json" <<JSON
{
  "providers": {"mock": {"kind": "mock"}},
  "mcp": {
    "stdio": {"command": ["mcp-server-everything"], "env": {"GREETING": "hello"}},
    "http": {"url": "http://127.0.0.1:$port/mcp"},
    "files": {"command": ["mcp-server-filesystem", "."]}
  }
}
JSON
  "$cxagent" trust
  expect 'length == 3 and all(.status == "ready" and .warnings == [] and .tools != [])' list
  for server in stdio http; do
    expect '.[0].instructions | length > 0' list $server
    expect '.text | contains("is 5")' call $server get-sum '{"a": 2, "b": 3}'
    expect '.text | contains("[Image: image/png]")' call $server get-tiny-image
    expect '.structuredContent | has("temperature")' call $server get-structured-content '{"location": "Chicago"}'
    expect '.text | contains("[Link to")' call $server get-resource-links
    expect '.text | contains("completed")' call $server trigger-long-running-operation '{"duration": 1, "steps": 2}'
    expect '.isError' call $server get-sum '{"a": "two"}'
  done
  expect '.text | fromjson | .GREETING == "hello" and .CXAGENT_CONFIG_DIR == null' call stdio get-env
  expect '.isError | not' call files write_file '{"path": "note.txt", "content": "a note that is kept"}'
  expect '.text == "a note that is kept"' call files read_text_file '{"path": "note.txt"}'
  expect '.isError' call files read_text_file '{"path": "../config/config.json"}'
  expect 'all(.status == "ready")' reload stdio
}

# expect FILTER ARGUMENT...: the JSON of `cxagent mcp ARGUMENT...` must satisfy the jq filter.
expect() {
  local filter=$1 output
  shift
  # A tool's refusal exits with 1, and some are expected.
  output=$("$cxagent" mcp --json "$@") || true
  [[ $(jq "$filter" <<<"$output") == true ]] || die "mcp $*: expected $filter in ${output:0:2000}"
  say "ok: mcp $*"
}

# One at a time, since some scenarios measure delays. A known gap that passes fails the run too.
conformance_scenarios() {
  local scenario revision revisions verdict failures=0
  while read -r _ scenario revisions; do
    for revision in $(tr '[],' ' ' <<<"$revisions"); do
      verdict=passes
      run_scenario "$scenario" "$revision" >"$work/scenario.log" 2>&1 </dev/null || verdict=fails
      # The suite lets a scenario pass whose checks were all skipped.
      grep -q 'Passed: [1-9]' "$work/scenario.log" || verdict=fails
      if grep -qF "\`$scenario\`" "$scripts/../docs/mcp.md"; then
        [[ $verdict == fails ]] && say "unsupported: $scenario $revision" && continue
      else
        [[ $verdict == passes ]] && say "ok: $scenario $revision" && continue
      fi
      cat "$work/scenario.log" >&2
      say "UNEXPECTED: $scenario $revision $verdict"
      failures=$((failures + 1))
    done
  done < <(conformance list --client | grep -E "^ +- ${CXAGENT_SCENARIO:-}")
  ((failures == 0)) || die "$failures scenarios did not do what docs/mcp.md says"
}

run_scenario() (
  local revision=(--spec-version "$2")
  [[ $2 != extension ]] || revision=()
  cd "$work" || exit
  CXAGENT=$cxagent on_loopback conformance client --scenario "$1" "${revision[@]}" --timeout 60000 \
    --command "python3 $scripts/lib/mcp_conformance_client.py"
)
