# shellcheck shell=bash
# What the scripts of this folder share. Source it from the project's root.

# Prints a loopback port that is free at this moment.
free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# Starts $TESSERA_SERVER in the directory given, logging to server.log there, and sets $server_pid
# and $port. SERVER_PORT chooses the port.
start_server() {
    port=${SERVER_PORT:-$(free_port)}
    "$TESSERA_SERVER" --port "$port" --bind 127.0.0.1 --dir "$1" --save "" --appendonly no \
        --enable-debug-command local >"$1/server.log" 2>&1 &
    server_pid=$!
    for _ in {1..300}; do
        sleep 0.1
        kill -0 "$server_pid" 2>/dev/null || break
        if (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then return; fi
    done
    echo "The server did not start:" >&2
    cat "$1/server.log" >&2
    return 1
}

stop_server() {
    if [[ -n ${server_pid:-} ]]; then
        kill -KILL "$server_pid" 2>/dev/null || true
        wait "$server_pid" 2>/dev/null || true
        server_pid=
    fi
}
