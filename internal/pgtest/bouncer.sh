# Runs PgBouncer in transaction mode on loopback until standard input closes.
# It says "ready" when it is up; other text is a failure.
dir=$(mktemp -d /tmp/wb-local-pgbouncer.XXXXXX) || { echo "cannot make a directory in /tmp"; exit 1; }
trap '' PIPE
trap 'kill -KILL $bouncer; rm -rf "$dir"' EXIT

printf '"%s" "%s"\n' "$ROLE" "$PASSWORD" >"$dir/users"
cat >"$dir/settings" <<END
[databases]
* = host=$SERVER_HOST port=$SERVER_PORT
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $PORT
unix_socket_dir =
auth_type = plain
auth_file = $dir/users
pool_mode = transaction
default_pool_size = $SIZE
max_client_conn = 500
server_round_robin = 1
END
"$PGBOUNCER" "$dir/settings" >"$dir/log" 2>&1 </dev/null &
bouncer=$!
until grep -qs 'process up' "$dir/log"; do
	kill -0 $bouncer || { cat "$dir/log"; exit 1; }
	sleep 0.02
done
echo ready
read -r _
