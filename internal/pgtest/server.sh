# Runs a throwaway Postgres on loopback until standard input closes, and crashes and
# restarts it for each line there. It says "ready" when it is up; other text is a failure.
dir=$(mktemp -d /tmp/wb-local-postgres.XXXXXX) || { echo "cannot make a directory in /tmp"; exit 1; }
export PGDATA="$dir/data"
trap '' PIPE
trap 'pg_ctl stop --mode=immediate >/dev/null 2>&1; rm -rf "$dir"' EXIT

echo "$PASSWORD" >"$dir/password"
{
	initdb --username=postgres --pwfile="$dir/password" --auth=password --encoding=UTF8 --no-sync &&
		pg_ctl start --wait -o "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=500 -c fsync=off"
} >"$dir/log" 2>&1 </dev/null || { cat "$dir/log"; exit 1; }

while echo ready && read -r _; do
	pg_ctl restart --wait --mode=immediate >>"$dir/log" 2>&1 </dev/null || { cat "$dir/log"; exit 1; }
done
