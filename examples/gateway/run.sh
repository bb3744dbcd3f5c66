#!/usr/bin/env bash
# Starts a redis-server and the gateway on loopback, and stops both at Ctrl-C. With the argument
# `soak`, runs the soak against them instead, which takes about 20 seconds and needs Linux.
# REDIS_PORT and PROFILE choose redis's port and Cargo's profile.
set -euo pipefail
cd "$(dirname "$0")"
[[ $# == 0 || $* == soak ]] || { echo "usage: $0 [soak]" >&2; exit 2; }
command -v redis-server > /dev/null || { echo "error: redis-server is not installed" >&2; exit 1; }
port=${REDIS_PORT:-16379}
profile=(--profile "${PROFILE:-release}")
cargo build "${profile[@]}" --examples

scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2> /dev/null || true; wait; rm -r "$scratch"' EXIT

# Its own log says that it is ready, since another server on that port would answer a ping too.
redis-server --bind 127.0.0.1 --port "$port" --dir "$scratch" --save '' > "$scratch/log" &
redis=$!
until grep -qs 'Ready to accept' "$scratch/log"; do
    kill -0 "$redis" 2> /dev/null || { cat "$scratch/log" >&2; exit 1; }
    sleep 0.1
done

gateway=(cargo run "${profile[@]}" --quiet --example gateway -- "redis://127.0.0.1:$port")
if [[ $# == 0 ]]; then
    "${gateway[@]}"
    exit
fi

# Cargo replaces itself with the gateway, whose first line gives its address.
mkfifo "$scratch/gateway"
"${gateway[@]}" --listen 127.0.0.1:0 --client-timeout 1 > "$scratch/gateway" &
server=$!
exec 3< "$scratch/gateway"
read -r _ _ address <&3 || { echo "error: the gateway did not start" >&2; exit 1; }
cargo run "${profile[@]}" --quiet --example gateway_soak -- "${address##*:}" "$server"
kill -INT "$server"
wait "$server"
