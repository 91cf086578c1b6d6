# shellcheck shell=sh
# Runs git without the programs that a repository's own config can name.
git() (
    while :; do
        case $1 in
            -C) cd -P -- "$2" || exit; shift 2 ;;
            --no-pager | -P | --no-optional-locks) shift ;;
            *) break ;;
        esac
    done
    # A partial clone would fetch what it lacks, through a program of the repository's choice.
    export GIT_ALLOW_PROTOCOL='' GIT_OPTIONAL_LOCKS=0 GIT_CONFIG_COUNT="${GIT_CONFIG_COUNT:-0}"
    override() {
        export "GIT_CONFIG_KEY_$GIT_CONFIG_COUNT=$1" "GIT_CONFIG_VALUE_$GIT_CONFIG_COUNT=$2"
        GIT_CONFIG_COUNT=$((GIT_CONFIG_COUNT + 1))
    }
    override core.fsmonitor ''
    override core.hooksPath /dev/null
    override diff.submodule short
    override log.showSignature false
    for kind in '' openpgp. x509. ssh.; do override "gpg.${kind}program" false; done
    # Ordinary files, which the agent may write, can pose as a bare repository.
    override safe.bareRepository explicit

    subcommand=$1
    shift
    case $subcommand in
        diff | log | show) set -- --no-ext-diff --no-textconv --ignore-submodules=dirty "$@" ;;
        status) set -- --ignore-submodules=dirty "$@" ;;
        blame) set -- --no-textconv "$@" ;;
    esac
    case $subcommand in
        blame | diff | ls-files | status | worktree)
            # No switch turns filters off. The user's own, such as that of LFS, stay on.
            while IFS='	' read -r scope key; do
                case $scope in local | worktree) override "$key" '' ;; esac
            done <<KEYS
$(exec git config --show-scope --name-only --get-regexp '^filter\.')
KEYS
            ;;
    esac
    exec git --no-pager "$subcommand" "$@"
)
