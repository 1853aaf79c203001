# shellcheck shell=sh disable=SC2154 # The variables are those of ../shim.sh, which loads this file.
# Keeps the hooks on the path of Python.

# `PYTHONPATH=src pytest` would otherwise drop the hooks.
adapt() {
    case :$PYTHONPATH: in
        *":$probe/python:"*) ;;
        *) export PYTHONPATH="$probe/python${PYTHONPATH:+:$PYTHONPATH}" ;;
    esac
}
