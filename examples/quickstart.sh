#!/bin/sh
# Lands eight worktrees at once, one of them broken. Needs only Go and git, and
# keeps everything, the store included, in a scratch directory that it removes.
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

echo "Building wb-local..."
(cd "$(dirname "$0")/.." && go build -o "$scratch/bin/wb-local" ./cmd/wb-local)

# shellcheck disable=SC2046
unset WB_LOCAL_DB WB_LOCAL_SESSION $(git rev-parse --local-env-vars)
export PATH="$scratch/bin:$PATH" WB_LOCAL_HOME="$scratch/state"
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1

git init -q -b main "$scratch/repo"
cd "$scratch/repo"
git config user.name "Quick Start"
git config user.email quickstart@example.com
cat >check.sh <<'END'
sleep 1 # as a test suite would
for script in *.sh; do sh -n "$script" || exit 1; done
END
echo 'check = "sh check.sh"' >.wb-local.toml
git add . && git commit -qm "Check the syntax of every script"

branches="login search export billing themes alerts upload profile"
broken=billing
for branch in $branches; do
	git worktree add -q -b "$branch" "../$branch"
	echo "echo $branch" >"../$branch/$branch.sh"
	if [ "$branch" = $broken ]; then echo "if then" >>"../$branch/$branch.sh"; fi
	git -C "../$branch" add .
	git -C "../$branch" commit -qm "Add $branch"
done

printf '\nEight worktrees run "wb-local land" at once; %s has a syntax error.\n\n' $broken
for branch in $branches; do
	(
		cd "../$branch"
		code=0
		wb-local land 2>"../$branch.progress" || code=$?
		echo $code >"../$branch.code"
	) &
done
wait

printf '\nWhat the owner of %s saw, before exit code %s:\n\n' $broken "$(cat ../$broken.code)"
cat ../$broken.progress
printf '\nThe history of main:\n\n'
git --no-pager log --first-parent --oneline main

for branch in $branches; do
	want=0
	if [ "$branch" = $broken ]; then want=4; fi
	if [ "$(cat "../$branch.code")" != $want ]; then
		echo "$branch should have ended with exit code $want:" >&2
		cat "../$branch.progress" >&2
		exit 1
	fi
done
printf '\nSeven landed, and the broken one never reached main.\n'
