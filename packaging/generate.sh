#!/usr/bin/env bash
# Writes what a package holds besides the binary into packaging/generated.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/packaging/generated
rm -rf "$out"
mkdir -p "$out/man" "$out/completions"

go test ./cmd/wb-local -count=1 -run '^TestManPages$' -man-dir "$out/man"
gzip -9n "$out"/man/*.1

CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o "$out/wb-local" ./cmd/wb-local
"$out/wb-local" completion bash >"$out/completions/wb-local.bash"
"$out/wb-local" completion zsh >"$out/completions/_wb-local"
"$out/wb-local" completion fish >"$out/completions/wb-local.fish"
rm "$out/wb-local"

packaging/notices.sh >"$out/THIRD_PARTY_NOTICES"
