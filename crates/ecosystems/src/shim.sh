#!/bin/sh
# Stands first on PATH under the name of each tool that px probes, and hands over to the real one.
# PX_PROBE names the folder for results. A runner unsets it, so that what its tests start is left alone.
# If that folder has a file named `only`, the tests that it lists are the only ones that have to run.

tool=${0##*/}
probe=${0%/*/*}
finished="px-probe: $$ exit "

# Takes folders off `rest` until one has the tool.
find_real() {
    while [ -n "$rest" ]; do
        folder=${rest%%:*}
        rest=${rest#*:}
        real=${folder:-.}/$tool
        [ "$folder" != "$probe/bin" ] && [ -f "$real" ] && [ -x "$real" ] && return
    done
    echo "$tool: command not found" >&2
    exit 127
}

# A version manager's shim may look on PATH for "the system's" tool and find this one. The call then comes back
# under the same process id, and the search goes on from where it was.
hand_over() {
    export PX_PROBE_CALL="$$ $tool $# $1" PX_PROBE_REST="$rest"
    exec "$real" "$@"
}

# wanted SCRIPT: the names of the tests that have to run, as a sed script prints them. Nothing if all have to.
wanted() {
    [ -f "$PX_PROBE/only" ] && sed -E -n "$1" "$PX_PROBE/only" | sort -u
}

# The same, as the alternatives of a regular expression.
any_wanted() {
    wanted "$1" | paste -s -d '|' -
}
escape='s/[][\\.*^$+?(){}|]/\\&/g'

# Cargo calls every package's `tests/it.rs` the same. The binary's dependency file says whose it is.
note_source() {
    binary=${1##*\(}
    [ -r "${binary%\)}.d" ] && read -r _ source _ <"${binary%\)}.d" || return
    folder=$PWD
    while [ -n "$folder" ] && [ ! -f "$folder/$source" ]; do folder=${folder%/*}; done
    [ -f "$folder/$source" ] && printf 'px-probe: source %s\n' "$folder/$source"
}

# Like tee, but it ends with the runner even when a child of a test still holds the pipe.
copy_to_log() {
    trap '' PIPE
    while IFS= read -r line; do
        printf '%s\n' "$line" >&3
        case $line in
            *"$finished"[0-9]*) printf '%s' "${line%"$finished"*}" 2>/dev/null; return "${line##* }" ;;
            *' Running '*\(*\)) note_source "$line" >&3 ;;
        esac
        printf '%s\n' "$line" 2>/dev/null
    done
    return 1
}

# record KIND STDERR ARGS: runs the tool and keeps its output, whatever the caller pipes it through.
record() {
    log=$(mktemp "$PX_PROBE/$1.XXXXXX") || exit
    stderr=$2
    shift 2
    unset PX_PROBE
    PYTEST_ADDOPTS=${PYTEST_ADDOPTS%"$PX_PROBE_ADDOPTS"}
    { "$real" "$@" 2>&"$stderr"; echo "$finished$?"; } | copy_to_log 3>"$log"
    exit
}

probe_cargo() {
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

probe_go() {
    # `-C folder` has to stay the first flag, so ours go after it.
    case $1:$2:$3 in
        test:-C:* | -C:*:test) leading=3 ;;
        test:-C=* | -C=*:test:*) leading=2 ;;
        test:*) leading=1 ;;
        *) return ;;
    esac
    stderr=1
    case " $* " in
        *' -c '* | *' -n '* | *' -list'[\ =]* | *' -h '*) return ;;
        *' -json '* | *' --json '*) stderr=2 ;;
    esac
    # A name is the package's path, a dot, the function, and any subtests after slashes.
    functions=$(any_wanted 's/^[^ ]*\.((Test|Example|Fuzz)[^./ ]*)(\/.*)?$/\1/p')
    for arg; do
        shift
        case $arg in
            -failfast | --failfast | -failfast=* | -v=false) ;;
            *) set -- "$@" "$arg" ;;
        esac
        leading=$((leading - 1))
        [ "$leading" = 0 ] && set -- "$@" -v -count=1 -failfast=false ${functions:+"-run=^($functions)\$"}
    done
    record go "$stderr" "$@"
}

probe_ctest() {
    case " $* " in
        *' -N '* | *' --show-only'* | *' --help'* | *' --version '* | *' --build-and-test '*) return ;;
    esac
    for arg; do
        shift
        case $arg in
            -Q | --quiet | --progress | --stop-on-failure) ;;
            *) set -- "$@" "$arg" ;;
        esac
    done
    names=$(any_wanted "$escape; p")
    record ctest 1 ${names:+-R "^($names)\$"} "$@"
}

uses_node_test() {
    for arg; do
        case $arg in
            --test) return ;;
            *.js | *.[cm]js | *.ts | *.[cm]ts) grep -qs "[\"']node:test[\"']" -- "$arg" && return ;;
        esac
    done
    return 1
}

probe_node() {
    uses_node_test "$@" && "$real" --test-reporter=spec --version >/dev/null 2>&1 || return
    launcher=
    case $1 in */tsx) launcher=$1; shift ;; esac
    # Node wants a destination for each reporter as soon as there are two.
    case " $NODE_OPTIONS $* " in
        *' --test-reporter-destination'*) ;;
        *' --test-reporter'[\ =]*) set -- --test-reporter-destination=stdout "$@" ;;
        *) set -- --test-reporter=spec --test-reporter-destination=stdout "$@" ;;
    esac
    titles=$(any_wanted "s/ #[0-9]+\$//; $escape; s/ > /|/g; s/^[^:]*:://p")
    hand_over ${launcher:+"$launcher"} ${titles:+"--test-name-pattern=$titles"} \
        --test-reporter="$probe/node/node-test.cjs" --test-reporter-destination=stdout "$@"
}

# `PYTHONPATH=src pytest` would otherwise drop the hooks.
probe_python() {
    case :$PYTHONPATH: in
        *":$probe/python:"*) ;;
        *) export PYTHONPATH="$probe/python${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
}

if [ "$PX_PROBE_CALL" = "$$ $tool $# $1" ]; then
    rest=$PX_PROBE_REST
    find_real
    hand_over "$@"
fi

# Only folders after this one count, or two probes would call each other for ever.
rest=$PATH:
rest=${rest#*"$probe/bin:"}
find_real
if [ -d "$PX_PROBE" ]; then
    case $tool in
        cargo) probe_cargo "$@" ;;
        ctest) probe_ctest "$@" ;;
        go) probe_go "$@" ;;
        node) probe_node "$@" ;;
        *) probe_python ;;
    esac
fi
hand_over "$@"
