#!/usr/bin/env bash
# Prints the licences of Go and of every module that a released binary links.
# It fails on a module that has none.
set -euo pipefail
cd "$(dirname "$0")/.."

linked_modules() {
	for platform in {linux,darwin}/{amd64,arm64}; do
		CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go list -deps \
			-f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/wb-local || return
	done | LC_ALL=C sort -u
}

# notice NAME DIR
notice() {
	local files
	files=$(find "$2/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -iname 'patents*' \) | LC_ALL=C sort)
	if [[ -z $files ]]; then
		echo "$1 has no licence file in $2" >&2
		return 1
	fi
	while read -r file; do
		printf '\n======== %s: %s\n\n' "$1" "${file##*/}"
		cat "$file"
	done <<<"$files"
}

modules=$(linked_modules)

cat <<'EOF'
wb-local includes the software below, unmodified. The command
`go mod download -json MODULE@VERSION` fetches the exact source of any module.

River (the github.com/riverqueue modules) is under the Mozilla Public License 2.0.
Its source is at https://github.com/riverqueue/river, tagged with the versions below.
EOF
notice "Go $(go env GOVERSION)" "$(go env GOROOT)"
while read -r module dir; do
	notice "$module" "$dir"
done <<<"$modules"
