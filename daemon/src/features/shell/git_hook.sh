#!/bin/sh
# Stands in for the git hook of the name that it is called by. `git_hooks.rs` says why.
# Descriptor 9 leads to a shell with fewer rights, which runs what it reads.

quote() { printf "'%s' " "$(printf '%s\n' "$1" | sed "s/'/'\\\\''/g")"; }

unset GIT_CONFIG_PARAMETERS
name=${0##*/}
hook=$(git rev-parse --git-path "hooks/$name") || exit
[ -x "$hook" ] || exit 0
case $hook in /*) ;; *) hook=$PWD/$hook ;; esac

# These hooks may edit the message, which lies in `.git`. They get a copy.
message=
case $name in commit-msg | prepare-commit-msg)
    message=$1
    shift
    set -- "$TMPDIR/commit-message.$$" "$@" ;;
esac

input=$(cat)
# The other shell keeps the user's whole `PATH`.
variables=$(unset PATH; export -p)
request=$(
    printf '(\n%s\ncd %s|| exit\n' "$variables" "$(quote "$PWD")"
    if [ -n "$message" ]; then printf 'cat %s> %s|| exit\n' "$(quote "$message")" "$(quote "$1")"; fi
    if [ -n "$input" ]; then printf 'printf "%%s\\n" %s| ' "$(quote "$input")"; fi
    for word in "$hook" "$@"; do quote "$word"; done
    printf '\n) </dev/null; echo $? >&0'
)
printf '%s\n' "$request" >&9
read -r status <&9 || exit
if [ "$status" != 0 ]; then
    echo "[The hook $name failed. Hooks can't write in .git here.]" >&2
    exit 1
fi
if [ -n "$message" ]; then cat "$1" > "$message"; fi
