# shellcheck shell=sh disable=SC2154 # The variables are those of ../shim.sh, which loads this file.
# Makes ctest name each test, and go on after a failure.

adapt() {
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
