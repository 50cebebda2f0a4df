# shellcheck shell=bash
# What the scripts of this folder share. Source it from the project's root.

PATH=$PWD/target/venv/bin:$PWD/target/peers/redis/bin:$PWD/target/debian/usr/bin:$PATH

# Prints a loopback port that is free at this moment.
free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# Waits until a process listens on a port. If it does not, shows its log and fails.
wait_for_port() {
    local pid=$1 port=$2 log=$3
    for _ in {1..600}; do
        sleep 0.05
        kill -0 "$pid" 2>/dev/null || break
        if (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then return; fi
    done
    echo "Nothing listens on port $port:" >&2
    cat "$log" >&2
    return 1
}

is_loading() (
    exec 3<>"/dev/tcp/127.0.0.1/$port"
    echo DBSIZE >&3
    read -r reply <&3 && [[ $reply == -LOADING* ]]
)

# start_server DIR [FLAG...] starts $TESSERA_SERVER in DIR, logging to server.log there, and sets
# $server_pid and $port. SERVER_PORT chooses the port.
start_server() {
    local dir=$1
    shift
    port=${SERVER_PORT:-$(free_port)}
    (cd "$dir" && exec "$TESSERA_SERVER" --port "$port" --bind 127.0.0.1 "$@") >"$dir/server.log" 2>&1 &
    server_pid=$!
    wait_for_port "$server_pid" "$port" "$dir/server.log"
    while is_loading; do sleep 0.05; done
}

stop_process() {
    if [[ -n $1 ]]; then
        kill -KILL "$1" 2>/dev/null || true
        wait "$1" 2>/dev/null || true
    fi
}

stop_server() {
    stop_process "${server_pid:-}"
    server_pid=
}

# expect WHAT EXPECTED ACTUAL
expect() {
    if [[ $3 != "$2" ]]; then
        printf '%s gave\n%s\ninstead of\n%s\n' "$1" "$3" "$2" >&2
        exit 1
    fi
}
