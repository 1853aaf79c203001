#!/bin/sh
# Stands first on PATH under the name of each tool that px probes, and hands over to the real one.
# shellcheck disable=SC2317,SC2329 # The languages' parts call the functions.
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
# shellcheck disable=SC2034 # The languages' parts use it.
escape='s/[][\\.*^$+?(){}|]/\\&/g'

# annotate LINE: prints what the log should have after a line of output. A language may replace it.
annotate() { :; }

# Like tee, but it ends with the runner even when a child of a test still holds the pipe.
copy_to_log() {
    trap '' PIPE
    while IFS= read -r line; do
        printf '%s\n' "$line" >&3
        case $line in
            *"$finished"[0-9]*) printf '%s' "${line%"$finished"*}" 2>/dev/null; return "${line##* }" ;;
        esac
        annotate "$line" >&3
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
    # shellcheck source=/dev/null # It is the shim.sh in the folder of the tool's language.
    . "$probe/shims/$tool"
    adapt "$@"
fi
hand_over "$@"
