#!/usr/bin/env bash
# Measures the latency of /health on loopback: first alone, then while 32 connections saturate
# /work. It needs wrk, and takes about 12 seconds once built. Arguments go to `cargo run`, in place
# of the default `--release`.
set -euo pipefail
cd "$(dirname "$0")"
command -v wrk > /dev/null || { echo "error: wrk is not installed" >&2; exit 1; }

scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2> /dev/null || true; rm -r "$scratch"' EXIT
mkfifo "$scratch/server"

# Cargo replaces itself with the server, whose first line gives its address.
cargo run "${@:---release}" --quiet --example http_server -- 127.0.0.1:0 > "$scratch/server" &
server=$!
exec 3< "$scratch/server"
read -r _ _ url <&3 || { echo "error: the server did not start" >&2; exit 1; }

measure_health() { wrk --threads 1 --connections 1 --duration "$1" --latency "$url/health"; }

echo "== /health alone"
measure_health 3s

wrk --threads 1 --connections 32 --duration 8s --timeout 8s "$url/work" > "$scratch/work" &
work=$!
sleep 1
printf '\n== /health while /work is saturated\n'
measure_health 6s
wait "$work"
printf '\n== /work meanwhile\n'
cat "$scratch/work"

kill -INT "$server"
wait "$server"
