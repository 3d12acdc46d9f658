package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/store"
)

var (
	codeNoToken     = code{"no_token", codeSettings.exit}
	codeNotOnGitHub = code{"not_found", codeError.exit}
	codeRefused     = code{"refused", codeBlocked.exit}
	codeUnreachable = code{"unreachable", codeBlocked.exit}
	codeRateLimited = code{"rate_limited", codeBlocked.exit}
)

// openGitHub opens a client as the environment says. Close it before s.
func openGitHub(ctx context.Context, s *store.Store) (*github.Client, error) {
	app, err := appFromEnvironment()
	if err != nil {
		return nil, err
	}
	config := github.Config{URL: os.Getenv("WB_LOCAL_GITHUB_API"), App: app, Store: s}
	if config.URL == "" {
		remote, _ := checkoutRemote(ctx) // there need be none
		config.URL = github.APIURL(cmp.Or(remote.Host, os.Getenv("GH_HOST"), "github.com"))
	}
	client, err := github.Open(ctx, config)
	return client, githubFailure(err)
}

func appFromEnvironment() (app github.App, err error) {
	const appID, installationID, keyFile = "WB_LOCAL_GITHUB_APP_ID", "WB_LOCAL_GITHUB_INSTALLATION_ID", "WB_LOCAL_GITHUB_KEY_FILE"
	if os.Getenv(appID)+os.Getenv(installationID)+os.Getenv(keyFile) == "" {
		return app, nil
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(strings.TrimSpace(os.Getenv(name)), 10, 64)
		return n
	}
	app = github.App{ID: number(appID), InstallationID: number(installationID), KeyFile: os.Getenv(keyFile)}
	if app.ID <= 0 || app.InstallationID <= 0 || app.KeyFile == "" {
		err = fail(codeSettings, errors.New("to act as a GitHub App, set "+appID+" and "+installationID+" to numbers, and "+keyFile+" to a path"))
	}
	return app, err
}

// checkoutRemote returns the repository whose lanes this checkout lands on.
func checkoutRemote(ctx context.Context) (github.Remote, error) {
	repo, err := git.Open(ctx, ".")
	if err != nil {
		return github.Remote{}, err
	}
	destination, err := landing.Locate(ctx, repo, "")
	if errors.Is(err, git.ErrNoDefaultBranch) { // and so no settings that name a remote
		destination.Repository, err = repo.Name(ctx, "")
	}
	if err != nil {
		return github.Remote{}, err
	}
	remote, ok := github.ParseRemote(destination.Repository)
	if !ok {
		return remote, errors.New("this checkout's remote is not a repository on GitHub")
	}
	return remote, nil
}

// parseRepositories reads the OWNER/REPO arguments of a command.
func parseRepositories(args []string) ([]github.Name, error) {
	names := make([]github.Name, len(args))
	for i, arg := range args {
		var err error
		if names[i], err = github.ParseName(arg); err != nil {
			return nil, fail(codeUsage, err)
		}
	}
	return names, nil
}

// githubFailure gives an error of GitHub's its wording and its exit code.
func githubFailure(err error) error {
	err = github.Explain(err)
	switch status := github.Status(err); {
	case is[*github.NoTokenError](err):
		return fail(codeNoToken, err)
	case is[*github.ConfigError](err):
		return fail(codeSettings, err)
	case is[*github.LimitError](err):
		return fail(codeRateLimited, err)
	case is[*github.UnreachableError](err), status >= http.StatusInternalServerError:
		return fail(codeUnreachable, err)
	case status == http.StatusNotFound:
		return fail(codeNotOnGitHub, err)
	case status != 0:
		return fail(codeRefused, err)
	}
	return err
}
