# shellcheck shell=sh disable=SC2154 # The variables are those of ../shim.sh, which loads this file.
# Makes `cargo test` and nextest name each test, and go on after a failure.

# Cargo calls every package's `tests/it.rs` the same. The binary's dependency file says whose it is.
annotate() {
    case $1 in
        *' Running '*\(*\)) ;;
        *) return ;;
    esac
    binary=${1##*\(}
    [ -r "${binary%\)}.d" ] && read -r _ source _ <"${binary%\)}.d" || return
    folder=$PWD
    while [ -n "$folder" ] && [ ! -f "$folder/$source" ]; do folder=${folder%/*}; done
    [ -f "$folder/$source" ] && printf 'px-probe: source %s\n' "$folder/$source"
}

adapt() {
    case " $* " in
        *' --no-run '* | *' --list '* | *' --help '* | *' -h '* | *' --message-format'*) return ;;
    esac
    kind='' skip='' last=''
    for arg; do
        case $last:$arg in
            nextest:run | nextest:r) kind=nextest; break ;;
            nextest:* | --color:* | --config:* | -Z:* | -C:* | *:[-+]* | *:nextest) ;;
            *:test | *:t) kind=cargo; break ;;
            *) return ;;
        esac
        last=$arg
    done
    [ -n "$kind" ] || return
    # Drops the flags that hide names or stop early, and adds ours after the subcommand.
    subcommand=$arg
    for arg; do
        shift
        [ -n "$skip" ] && skip= && continue
        case $arg in
            -q | --quiet | -v | -vv | --verbose | --format=terse | --color=*) ;;
            --fail-fast | --ff | --no-fail-fast | --nff | --max-fail=* | --status-level=*) ;;
            --format | --color | --max-fail | --status-level) skip=1 ;;
            *) set -- "$@" "$arg" ;;
        esac
        if [ -n "$subcommand" ] && [ "$arg" = "$subcommand" ]; then
            set -- "$@" --no-fail-fast --color=never
            subcommand=
        fi
    done
    # A test's name may start with its file or its binary, and a doctest's may end in generics or a number.
    filters=$(wanted 's/^.*\.rs:://; s/ #[0-9]+$//; s/<.*//; s/.* //; /^[[:alpha:]_][[:alnum:]_:./]*$/p')
    case " $* " in
        *' -- '*) ;;
        *) filters=${filters:+-- $filters} ;;
    esac
    # shellcheck disable=SC2086 # Each filter is one plain word.
    set -- "$@" $filters
    export CARGO_TERM_QUIET=false CARGO_TERM_VERBOSE=false
    [ "$kind" = nextest ] && export NEXTEST_STATUS_LEVEL=all
    record "$kind" 1 "$@"
}
