package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/mirror"
	"github.com/wb-local/wb-local/internal/server"
)

func newServeCommand(a *app) *cobra.Command {
	var address string
	var hosts []string
	cmd := &cobra.Command{
		Use:   "serve [OWNER/REPO...]",
		Short: "Show the status page, keep the mirror fresh, and answer webhooks",
		Long: `Keep the mirror of these repositories fresh, and of those that were synced before.
It serves the status page at /, /healthz and /metrics, and /webhook if
WB_LOCAL_WEBHOOK_SECRET is set. Off loopback, the page and /metrics need
WB_LOCAL_SERVE_TOKEN, as a password or a bearer token.
Several can share one Postgres. SIGTERM stops it cleanly.`,
		Example: "  wb-local serve\n  wb-local serve octo-org/widgets\n  WB_LOCAL_WEBHOOK_SECRET=$(cat secret) wb-local serve --listen :7420",
		RunE:    func(cmd *cobra.Command, args []string) error { return a.serve(cmd.Context(), address, hosts, args) },
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:7420", "the `HOST:PORT` to listen on")
	cmd.Flags().StringSliceVar(&hosts, "host", nil, "another `NAME` that the page and /metrics answer to, such as a proxy's")
	return cmd
}

func (a *app) serve(ctx context.Context, address string, hosts, args []string) error {
	names, err := parseRepositories(args)
	if err != nil {
		return err
	}
	config := server.Config{WebhookSecret: os.Getenv("WB_LOCAL_WEBHOOK_SECRET"), Logger: slog.New(slog.NewTextHandler(a.stderr, nil))}
	if a.json {
		config.Logger = slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	for _, name := range names {
		config.Repositories = append(config.Repositories, mirror.Repo(name.String()))
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return usagef("%w; choose another address with --listen HOST:PORT", err)
	}
	defer listener.Close()
	if config.Store, err = a.openStore(ctx); err != nil {
		return err
	}
	defer config.Store.Close()
	config.Home, config.Hosts, config.Token = a.home, hosts, strings.TrimSpace(os.Getenv("WB_LOCAL_SERVE_TOKEN"))
	if name, _, _ := net.SplitHostPort(address); name != "" {
		config.Hosts = append(config.Hosts, name)
	}

	switch config.GitHub, err = openGitHub(ctx, config.Store); {
	case err == nil:
		defer config.GitHub.Close()
	case is[*github.NoTokenError](err) && len(names) == 0 && config.WebhookSecret == "":
		config.Logger.WarnContext(ctx, fmt.Sprint("keeping no mirror: ", err))
	default:
		return err
	}
	if err := server.Serve(ctx, listener, config); err != nil || !interrupted(ctx) {
		return err // SIGTERM is how a service is meant to end
	}
	return ctx.Err()
}
