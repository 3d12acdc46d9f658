// Command github walks through sync, pr list and pr land against a fake GitHub on
// loopback. It needs only Go and git, and removes the scratch directory that
// holds everything, the store included.
//
//	go run ./examples/github
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/wb-local/wb-local/internal/github/fakegithub"
)

const exitCheckFailed = 4

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	scratch, err := os.MkdirTemp("", "wb-local-example-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	fmt.Println("Building wb-local...")
	program := filepath.Join(scratch, "wb-local")
	if out, err := exec.Command("go", "build", "-o", program, "github.com/wb-local/wb-local/cmd/wb-local").CombinedOutput(); err != nil {
		return fmt.Errorf("build wb-local: %w\n%s", err, out)
	}

	hub := fakegithub.Start(filepath.Join(scratch, "github"))
	defer hub.Close()
	repo := hub.NewRepo("acme/widgets")
	repo.AddRuleset("main", fakegithub.Require("test"))
	repo.OnPush(func(_, sha string) { runCI(repo, sha) })
	search := propose(repo, "Add search", "search", fakegithub.Files{"search.go": "func Search()"})
	rename := propose(repo, "Rename Search to Find", "rename", fakegithub.Files{"find.go": "func Find()"})
	export := propose(repo, "Add export", "export", fakegithub.Files{"export.go": "func Export()"})
	search.Review("ada", "APPROVED")

	env := append(hub.Env(), "PATH="+os.Getenv("PATH"), "HOME="+scratch, "WB_LOCAL_HOME="+filepath.Join(scratch, "state"))
	for _, step := range []struct {
		story, command string
		exit           int
	}{
		{"Copy the repository's pull requests and checks.", "sync acme/widgets", 0},
		{"The list needs no network. Each pull request is green by itself.", "pr list --repo acme/widgets", 0},
		{"Land the first.", "pr land 1 --repo acme/widgets", 0},
		{"The second is green only against the old main. Brought up to date, it fails.", "pr land 2 --repo acme/widgets", exitCheckFailed},
		{"The third is brought up to date too, and passes.", "pr land 3 --repo acme/widgets", 0},
		{"Each left a receipt.", "status", 0},
	} {
		fmt.Printf("\n# %s\n$ wb-local %s\n", step.story, step.command)
		cmd := exec.Command(program, strings.Fields(step.command)...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = scratch, env, os.Stdout, os.Stderr
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != step.exit {
			return errors.Join(fmt.Errorf("wb-local %s should have ended with exit code %d", step.command, step.exit), err)
		}
	}
	if !search.State().Merged || rename.State().Merged || !export.State().Merged {
		return errors.New("pull requests 1 and 3 should have been merged, and no other")
	}
	fmt.Println("\nTwo landed, and the one that clashes never reached main.")
	return nil
}

func propose(repo *fakegithub.Repo, title, branch string, files fakegithub.Files) *fakegithub.Pull {
	repo.Push(branch, files)
	return repo.Open(fakegithub.Proposal{Head: branch, Title: title})
}

// runCI fails a commit with two files that git merges happily, but that do not work together.
func runCI(repo *fakegithub.Repo, sha string) {
	conclusion := "success"
	if repo.File(sha, "search.go") != "" && repo.File(sha, "find.go") != "" {
		conclusion = "failure"
	}
	repo.Check(sha, fakegithub.Check{Name: "test", Conclusion: conclusion})
}
