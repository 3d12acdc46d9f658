package detect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/settings"
)

func TestProposalsFollowTheLockFiles(t *testing.T) {
	type files map[string]string
	const (
		tested   = `{"scripts": {"test": "jest"}}`
		testCase = "import unittest\nclass T(unittest.TestCase): pass\n"
		venv     = "python3 -m venv .venv && "
	)
	for name, c := range map[string]struct {
		files              files
		setup, check, keep string
	}{
		"nothing":         {files{"README.md": ""}, "", "", ""},
		"go beside make":  {files{"go.mod": "", "Makefile": "test:"}, "", "go vet ./... && go test ./...", ""},
		"rust, locked":    {files{"Cargo.toml": "", "Cargo.lock": ""}, "", "cargo test --workspace --locked", "target"},
		"rust and npm":    {files{"Cargo.toml": "", "package.json": tested, "package-lock.json": ""}, "npm ci", "cargo test --workspace && CI=true npm run test", "target node_modules"},
		"npm with a mark": {files{"package.json": "\uFEFF" + tested}, "npm install --no-package-lock", "CI=true npm run test", "node_modules"},
		"npm, no tests":   {files{"package.json": `{"scripts": {"test": "echo Error: no test specified"}}`}, "", "", ""},
		"pnpm, a build":   {files{"package.json": `{"scripts": {"build": "tsc"}}`, "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "CI=true pnpm run build", "node_modules"},
		"yarn 1":          {files{"package.json": tested, "yarn.lock": ""}, "yarn install --frozen-lockfile", "CI=true yarn run test", "node_modules"},
		"yarn 4":          {files{"package.json": tested, "yarn.lock": "__metadata:"}, "yarn install --immutable", "CI=true yarn run test", "node_modules"},
		"uv":              {files{"pyproject.toml": "pytest", "uv.lock": `name = "pytest"`}, "uv sync --locked --all-extras", "uv run --no-sync python -m pytest", ".venv"},
		"poetry":          {files{"pyproject.toml": "pytest", "poetry.lock": ""}, venv + "poetry install --no-interaction", ".venv/bin/python -m pytest", ""},
		"pip":             {files{"requirements.txt": "", "test_a.py": "def test_a(): pass"}, venv + ".venv/bin/pip install -r requirements.txt pytest", ".venv/bin/python -m pytest", ""},
		"unittest":        {files{"pyproject.toml": "", "tests/test_a.py": testCase}, "", "python3 -m unittest discover -s tests", ""},
		"nested unittest": {files{"setup.py": "", "tests/test_a.py": testCase, "tests/b/test_b.py": testCase}, venv + ".venv/bin/pip install -e . pytest", ".venv/bin/python -m pytest", ""},
		"make check":      {files{"Makefile": "test := 1\r\nlint check: all\r\n"}, "", "make check", ""},
		"make alone":      {files{"Makefile": "all:\n"}, "", "make", ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := project{root: t.TempDir()}
			for file, content := range c.files {
				require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(p.root, file)), 0o700))
				require.NoError(t, os.WriteFile(filepath.Join(p.root, file), []byte(content), 0o600))
				p.files = append(p.files, file)
			}
			written, err := settings.Parse(p.propose().File())
			require.NoError(t, err)
			require.Equal(t, []string{c.setup, c.check, c.keep}, []string{written.Setup, written.Check, strings.Join(written.Keep, " ")})
		})
	}
}
