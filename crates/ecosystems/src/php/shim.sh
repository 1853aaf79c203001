# shellcheck shell=sh disable=SC2154 # The variables are those of ../shim.sh, which loads this file.
# Has PHPUnit write JUnit XML.

runs_phpunit() {
    for arg in "$tool" "$@"; do
        case ${arg##*/} in phpunit | phpunit.phar | simple-phpunit | pest) return ;; esac
    done
    return 1
}

adapt() {
    runs_phpunit "$@" || return
    case " $* " in
        *' --version '* | *' --help '* | *' --list-'*) return ;;
    esac
    # A run that dies leaves the file empty, or never makes it.
    report=$(mktemp -u "$PX_PROBE/junit.XXXXXX") || return
    methods=$(any_wanted "s/ #[0-9]+\$//; s/ with data set .*//; s/^.*:://; $escape; p")
    case " $* " in
        *' --filter'* | *pest\ *) methods= ;;
    esac
    unset PX_PROBE
    hand_over "$@" --log-junit "$report" ${methods:+--filter "/::($methods)\\b/"}
}
