#!/usr/bin/env bash
# px's part of a Harbor trial. It runs in the task's container and folder.
#   trial.sh work [FLAG...]   does the task
#   trial.sh conclude         stops the work, commits it and writes the reports, however far it got
set -uo pipefail
here=$(dirname "$0")
logs=/logs/agent
refused=2
export PX_HOME=$here/home PATH=$here/bin:$PATH

# A repository at the top would hold the whole system. Commands can still write anywhere.
if [[ $PWD == / ]]; then
  mkdir -p "$here/work" && cd "$here/work" || exit
fi
if ! git config user.email >/dev/null; then
  export GIT_{AUTHOR,COMMITTER}_NAME=px GIT_{AUTHOR,COMMITTER}_EMAIL=px@localhost
fi

commit_all() {
  git add --all && git -c core.hooksPath=/dev/null commit --quiet --no-gpg-sign "$@"
}

# Fails if px refuses, before any turn is paid for, as it does when it finds no tests that it can run.
work_as_a_job() {
  [[ -z $(git status --porcelain) ]] || set -- --dirty "$@"
  pxctl run --detach --file "$here/task.md" "$@" >"$here/job" || return
  pxctl attach "$(<"$here/job")"
  (($? != refused))
}

# A chat with a goal needs no tests. A backslash at the end of a line continues its message.
work_in_place() {
  rm -f "$here/job"
  { printf '/goal '; sed 's/$/\\/' "$here/task.md"; printf '\n\n'; } | pxctl chat --json "$@" >"$logs/session.json"
}

work() {
  rm -f "$here/job"
  if ! git rev-parse --quiet --verify HEAD >/dev/null 2>&1; then
    git init --quiet && commit_all --allow-empty --message "Start" || return
  fi
  work_as_a_job "$@" && return
  # Reaching a limit is a result. It is an error only if px could not get a single turn.
  work_in_place "$@" || grep -q '"turns": *[1-9]' "$logs/session.json"
}

conclude() {
  if [[ -s $here/job ]]; then
    local job
    job=$(<"$here/job")
    pxctl cancel "$job"
    # The benchmark's own tests decide, whatever px made of the result.
    pxctl apply --force "$job"
    pxctl show "$job" --json >"$logs/session.json"
  fi
  pxctl cost --json >"$logs/cost.json"
  pxctl daemon stop
  [[ -z $(git status --porcelain) ]] || commit_all --message "Do the task"
}

case ${1:-} in
  work | conclude) "$@" 2>&1 | tee -a "$logs/px.txt" ;;
  *) echo "usage: trial.sh work [FLAG...] | conclude" >&2 && exit 2 ;;
esac
