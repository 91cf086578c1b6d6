#!/bin/sh
# Installs cxagent's archive into a prefix, after checking it against its checksum.
#
#   sh install.sh [PREFIX]    where it goes (~/.local)
#   CXAGENT_RELEASE_URL       where the archive and its checksum are
set -eu

die() {
  echo "install.sh: $*" >&2
  exit 1
}

# Nothing runs before the last line, so a download that was cut short does no harm.
main() {
  # scripts/release fills in these two.
  version='@VERSION@'
  published_at='@URL@'
  url=${CXAGENT_RELEASE_URL:-$published_at}
  prefix=${1:-$HOME/.local}
  archive=cxagent-$version-$(uname -m)-linux.tar.gz

  [ "$(uname -s)" = Linux ] || die "cxagent runs on Linux only"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  for file in "$archive" "$archive.sha256"; do
    if [ -n "$url" ]; then
      curl --fail --silent --show-error --location --output "$work/$file" "$url/$file" ||
        die "could not download $url/$file"
    else
      cp "$(dirname "$0")/$file" "$work/" || die "put $file beside this script, or set CXAGENT_RELEASE_URL"
    fi
  done
  (cd "$work" && sha256sum --check --status "$archive.sha256") ||
    die "$archive does not match its checksum, so nothing was installed; download it again"

  mkdir -p "$prefix"
  # tar replaces a file rather than writing into it, so a running daemon is not disturbed.
  tar -xzf "$work/$archive" -C "$prefix" --strip-components 1 \
    --no-same-owner --no-overwrite-dir --keep-directory-symlink
  echo "Installed cxagent $version in $prefix/bin. If a daemon is running, 'cxagent daemon restart' upgrades it."
  case :$PATH: in
  *:"$prefix/bin":*) ;;
  *) echo "Add $prefix/bin to your PATH." ;;
  esac
}

main "$@"
