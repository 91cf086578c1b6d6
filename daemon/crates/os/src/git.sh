# shellcheck shell=sh disable=SC2154
# Wraps git for the calls that nobody reviews. `git.rs` sets the variables that start with `_cx_`.
# Settings go through `-c`, which every version of git obeys and hands on to the gits that it starts.
git() (
    set +eu
    while :; do
        case $1 in
            -C) cd -P -- "$2" || exit; shift 2 ;;
            --no-pager | -P | --no-optional-locks) shift ;;
            *) break ;;
        esac
    done
    subcommand=$1

    # Ordinary files, which the agent may write, can pose as a bare repository with any config.
    is_in_git_dir() {
        git_dir=$(command git rev-parse --absolute-git-dir 2>/dev/null && echo .) || return
        here=$(pwd -P && echo .)
        case ${here%?.}/ in "${git_dir%?.}"/*) ;; *) false ;; esac
    }
    if [ "$_cx_mixed" = true ]; then
        case $subcommand in
            blame | cat-file | check-ignore | describe | diff | grep | log | ls-files | ls-tree | \
                merge-base | rev-list | rev-parse | shortlog | show | show-ref | status) ;;
            # These also have forms that write, which need their hooks.
            branch | config | reflog | remote | stash | tag | worktree) is_in_git_dir || exec git "$@" ;;
            *) exec git "$@" ;;
        esac
    fi
    trusted=$_cx_trusted
    if [ "$trusted" = true ] && is_in_git_dir; then trusted=false; fi
    # With trust, the filters that load nothing from the project stay on in any case.
    keeps_plain=$trusted
    if [ "$_cx_unfiltered" = true ]; then trusted=false; fi

    shift
    case $subcommand in diff | log | show) set -- --no-ext-diff "$@" ;; esac
    if [ "$trusted" != true ]; then
        case $subcommand in diff | log | show | blame) set -- --no-textconv "$@" ;; esac
        # A submodule has a config of its own.
        case $subcommand in diff | log | show | status) set -- --ignore-submodules=dirty "$@" ;; esac
    fi
    # None of these hides a change.
    export GIT_OPTIONAL_LOCKS=0
    set -- --no-pager -c core.fsmonitor= -c core.hooksPath=/dev/null -c log.showSignature=false \
        -c diff.submodule=short "$subcommand" "$@"
    # The filter of LFS stores each file that it hashes, and a sandbox may keep it from `.git`.
    if [ "$_cx_sandboxed" = true ]; then set -- -c "lfs.storage=$TMPDIR/lfs" "$@"; fi
    if [ "$trusted" = true ]; then exec git "$@"; fi

    # A partial clone would fetch what it lacks, through a program of the repository's choice.
    export GIT_ALLOW_PROTOCOL=''
    set -- -c status.submoduleSummary=false -c log.diffMerges=separate "$@"
    for kind in '' openpgp. x509. ssh.; do set -- -c "gpg.${kind}program=false" "$@"; done

    # No switch turns filters off, so each key is emptied. The user's own usually stay on, and LFS
    # is one that takes further programs from the repository's config.
    programs='^(filter\..*|diff\..*\.textconv|lfs\..*\.(clean|smudge|path)|credential\..*helper|core\.(askpass|sshcommand))$'
    keys=$(unset GIT_CONFIG; LC_ALL=C exec git config --show-scope --name-only --get-regexp "$programs" 2>/dev/null)
    case $? in
        0 | 1) ;;
        129) echo "In a folder that is not trusted, cxagent needs git 2.26 or later." >&2; exit 126 ;;
        # The config is broken, and a second try shows git's own words for that.
        *) command git config --list >/dev/null; exit 128 ;;
    esac
    left_out=
    set -f
    IFS='
'
    for line in $keys; do
        key=${line#*	}
        case $keeps_plain:$key in true:filter.lfs.* | true:lfs.* | true:filter.git-crypt*) continue ;; esac
        case ${line%%	*} in system | global | command)
            case $_cx_unfiltered:$key in true:filter.lfs.*) continue ;; true:filter.*) ;; *) continue ;; esac ;;
        esac
        case $key in
            diff.*) left_out="the repository's filters"; continue ;;
            # Git would split such a key in the wrong place, and leave the program on.
            *=*) echo "The repository's config has a key that can't be switched off: $key" >&2; exit 126 ;;
            filter.*) left_out="the repository's filters" ;;
        esac
        set -- -c "$key=" "$@"
    done

    case $subcommand in
        diff | status)
            if command git -c core.fsmonitor= ls-files --stage :/ 2>/dev/null | grep -q '^160000'; then
                left_out="${left_out:+$left_out and }edits inside submodules"
            fi ;;
        blame | log | show) ;;
        *) left_out= ;;
    esac
    if [ -n "$left_out" ] && [ "$_cx_unfiltered" = true ]; then
        echo "[Git left out $left_out, so that no code from an agent runs outside the sandbox. The result may differ from that of your own git.]" >&2
    elif [ -n "$left_out" ]; then
        echo "[This repository is not trusted, so git left out $left_out. The result may differ from that of the user's own git.]" >&2
    fi
    exec git "$@"
)
