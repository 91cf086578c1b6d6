# shellcheck shell=bash
# What both scripts need: messages, JSON text and the built programs.

: "${scripts:?is the folder of the scripts}"

say() { printf '==> %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

json_string() {
  local text=${1//\\/\\\\}
  printf '"%s"' "${text//\"/\\\"}"
}

# Sets $cxagent, after a build with the `dist` profile, unless CXAGENT_BIN names a folder with both programs.
find_programs() {
  local folder=${CXAGENT_BIN:-}
  if [[ -z $folder ]]; then
    have cargo || die "cargo is missing; install Rust from https://rustup.rs"
    say "Building cxagent. The first build takes several minutes."
    cd "$scripts/.." || exit
    cargo build --profile dist --locked
    folder=$(cargo metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')/dist
    cd "$OLDPWD" || exit
  fi
  [[ -x $folder/cxagent && -x $folder/cxagentd ]] || die "$folder must hold cxagent and cxagentd"
  # shellcheck disable=SC2034 # For the script that sources this file.
  cxagent=$(realpath "$folder")/cxagent
}
