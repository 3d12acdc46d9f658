package detect

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

func (p project) golang() recipe {
	switch {
	case p.has("go.work"):
		const packages = `$(go list -m -f '{{.Path}}/...')`
		return recipe{toolchain: "Go", check: "go vet " + packages + " && go test " + packages}
	case p.has("go.mod"):
		return recipe{toolchain: "Go", check: "go vet ./... && go test ./..."}
	}
	return recipe{}
}

func (p project) rust() recipe {
	switch {
	case !p.has("Cargo.toml"):
		return recipe{}
	case p.has("Cargo.lock"):
		return recipe{toolchain: "Rust", check: "cargo test --workspace --locked", keep: "target"}
	}
	return recipe{toolchain: "Rust", check: "cargo test --workspace", keep: "target"}
}

func (p project) node() recipe {
	var manifest struct{ Scripts struct{ Test, Build string } }
	_ = json.Unmarshal([]byte(p.read("package.json")), &manifest) // then there is no script to propose
	script := "test"
	if test := manifest.Scripts.Test; test == "" || strings.Contains(test, "no test specified") { // as npm init leaves it
		if script = "build"; manifest.Scripts.Build == "" {
			return recipe{}
		}
	}
	tool, install := "npm", "install --no-package-lock"
	switch {
	case p.has("pnpm-lock.yaml"):
		tool, install = "pnpm", "install --frozen-lockfile"
	case p.has("yarn.lock") && strings.Contains(p.read("yarn.lock"), "__metadata:"): // Yarn 2 and later
		tool, install = "yarn", "install --immutable"
	case p.has("yarn.lock"):
		tool, install = "yarn", "install --frozen-lockfile"
	case p.has("bun.lock", "bun.lockb"):
		tool, install = "bun", "install --frozen-lockfile"
	case p.has("package-lock.json", "npm-shrinkwrap.json"):
		install = "ci"
	}
	// With CI set, test runners neither watch for changes nor write snapshots.
	return recipe{"Node (" + tool + ")", tool + " " + install, "CI=true " + tool + " run " + script, "node_modules"}
}

// python keeps .venv only for tools that remove what the lock file no longer lists.
func (p project) python() recipe {
	requirements := slices.DeleteFunc(
		[]string{"requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt", "test-requirements.txt"},
		func(name string) bool { return !p.has(name) })
	manifests := slices.Concat(requirements, []string{"pyproject.toml", "setup.py", "setup.cfg", "Pipfile"})
	tests, needsPytest := p.pythonTests(p.read(manifests...))
	if tests == "" || !p.has(manifests...) {
		return recipe{}
	}
	switch {
	case p.has("uv.lock") && needsPytest && !strings.Contains(p.read("uv.lock"), `name = "pytest"`):
		return recipe{"Python (uv)", "uv sync --locked --all-extras", "uv run --no-sync --with pytest python " + tests, ".venv"}
	case p.has("uv.lock"):
		return recipe{"Python (uv)", "uv sync --locked --all-extras", "uv run --no-sync python " + tests, ".venv"}
	case p.has("pdm.lock"):
		return recipe{"Python (PDM)", "pdm sync --clean", "pdm run python " + tests, ".venv"}
	case p.has("poetry.lock"):
		return recipe{"Python (Poetry)", "python3 -m venv .venv && poetry install --no-interaction", ".venv/bin/python " + tests, ""}
	case p.has("Pipfile.lock"):
		return recipe{"Python (Pipenv)", "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev", ".venv/bin/python " + tests, ""}
	}

	var packages []string
	for _, name := range requirements {
		packages = append(packages, "-r", name)
	}
	if project := p.read("pyproject.toml"); p.has("setup.py") || strings.Contains(project, "[build-system]") || strings.Contains(project, "dependencies") {
		packages = append(packages, "-e", ".")
	}
	if needsPytest {
		packages = append(packages, "pytest")
	}
	if len(packages) == 0 {
		return recipe{toolchain: "Python", check: "python3 " + tests}
	}
	return recipe{"Python (pip)", "python3 -m venv .venv && .venv/bin/pip install " + strings.Join(packages, " "), ".venv/bin/python " + tests, ""}
}

// pythonTests returns the interpreter's arguments that run the tests, or "" if there are none.
// pytest runs any; unittest, which needs no installing, serves only where it would find them all.
func (p project) pythonTests(manifests string) (arguments string, needsPytest bool) {
	var dirs []string
	needsPytest = strings.Contains(manifests, "pytest") || p.has("pytest.ini", "conftest.py")
	for _, file := range p.files {
		dir, name := path.Split(file)
		if strings.HasSuffix(name, "_test.py") || strings.HasPrefix(name, "test_") && strings.HasSuffix(name, ".py") {
			dirs = append(dirs, path.Clean(dir))
			needsPytest = needsPytest || dirs[0] != path.Clean(dir) || !strings.HasPrefix(name, "test_") || !isPlainUnittest(p.read(file))
		}
	}
	switch {
	case len(dirs) == 0 && !needsPytest:
		return "", false
	case needsPytest || !slices.Contains([]string{".", "test", "tests"}, dirs[0]):
		return "-m pytest", true
	}
	return "-m unittest discover -s " + dirs[0], false
}

func isPlainUnittest(source string) bool {
	return strings.Contains(source, "TestCase") && !strings.Contains(source, "pytest") && !strings.Contains(source, "\ndef test")
}

func (p project) makefile() recipe {
	names := []string{"GNUmakefile", "makefile", "Makefile"}
	if !p.has(names...) {
		return recipe{}
	}
	for _, goal := range []string{"test", "check"} {
		if rule := regexp.MustCompile(`(?m)^([\w.-]+ +)*` + goal + `( +[\w.-]+)* *::?([^:=]|$)`); rule.MatchString(p.read(names...)) {
			return recipe{toolchain: "Make", check: "make " + goal}
		}
	}
	return recipe{toolchain: "Make", check: "make"}
}
