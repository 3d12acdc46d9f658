package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyPlainStepsNamePrograms(t *testing.T) {
	for script, want := range map[string][]string{
		"":                                     nil,
		"go vet ./... && go test ./...":        {"go"},
		"CI=true npm test && cargo test":       {"npm", "cargo"},
		"./configure && make":                  {"make"},
		"echo 'this && that'":                  {"echo"},
		". .venv/bin/activate && pytest":       nil,
		"export PATH=bin:/bin && tool":         nil,
		"name=$(whoami) && tool":               nil,
		"helper() { true; } && helper":         nil,
		"test -e cached || fetch && make test": {"test"},
	} {
		require.Equal(t, want, programs(script), script)
	}
}
