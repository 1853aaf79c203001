# shellcheck shell=sh disable=SC2154 # The variables are those of ../shim.sh, which loads this file.
# Adds px's reporter to node:test.

uses_node_test() {
    for arg; do
        case $arg in
            --test) return ;;
            *.js | *.[cm]js | *.ts | *.[cm]ts) grep -qs "[\"']node:test[\"']" -- "$arg" && return ;;
        esac
    done
    return 1
}

adapt() {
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
