# shellcheck shell=bash
# Runs PostgreSQL on PX_PORT, with its data in PX_DATA and the databases that PX_DATABASES lists.

# Distributions keep the server's programs off PATH, in a folder for each version.
initdb=$(command -v initdb || printf '%s\n' /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb |
  grep -v '[*]' | sort -V | tail -n 1)
[ -n "$initdb" ] || { echo "PostgreSQL's server is not installed"; exit 127; }
bin=$(dirname "$(readlink -f "$initdb")")

# It refuses to run as root. As nobody it has to pass root's folders, and the sandbox still holds.
as_user=
if [ "$(id -u)" = 0 ]; then
  as_user='setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+dac_override --ambient-caps=+dac_override'
fi

make_cluster() {
  echo "$PX_PASSWORD" >password
  $as_user "$bin/initdb" --pgdata=cluster --username=postgres --pwfile=password --auth=password \
    --encoding=UTF8 --locale=C.UTF-8 --wal-segsize=1 --no-sync >/dev/null || return
  for name in $PX_DATABASES; do echo "CREATE DATABASE \"$name\""; done |
    $as_user "$bin/postgres" --single -F -D cluster postgres >/dev/null
}

cd "$PX_DATA" || exit
if [ ! -e initialised ]; then
  rm -rf cluster
  # That is slow, so it is done once for a session, and later fresh starts unpack what it made.
  pristine=$TMPDIR/empty-$(cksum <<<"$bin $PX_PASSWORD $PX_DATABASES" | cut -d ' ' -f 1).tar
  if [ -e "$pristine" ]; then
    $as_user tar -xf "$pristine" || exit
  else
    make_cluster || exit
    tar -cf cluster.tar cluster && mv cluster.tar "$pristine"
  fi
  touch initialised
fi

# The check for readiness reads this file, so one that a killed server left has to go.
rm -f cluster/postmaster.pid
exec $as_user "$bin/postgres" -F -D cluster -h 127.0.0.1 -p "$PX_PORT" \
  -c unix_socket_directories= -c dynamic_shared_memory_type=mmap -c full_page_writes=off
