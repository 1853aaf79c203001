# shellcheck shell=sh disable=SC2154 # The variables are those of ../shim.sh, which loads this file.
# Makes `go test` name each test, go on after a failure and take no cached result.

adapt() {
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
