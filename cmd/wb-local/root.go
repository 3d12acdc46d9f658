package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/display"
)

// run runs one command line, and returns its exit code.
func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := cancelOnSignal()
	defer stop()

	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := newRootCommand(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		a.json = asksForJSON(args)
		err = usageMistake(cmd, err)
	}
	if help := a.help.String(); err == nil && help != "" {
		err = a.print(map[string]string{"help": help}, func(w io.Writer) { _, _ = io.WriteString(w, help) })
	}
	return a.finish(ctx, err)
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "wb-local",
		Short: "A merge queue that needs no server",
		Long: `wb-local lands branches from many git worktrees on one target, in turn, and only
when the merged tree passes your check.

` + exitCodeHelp,
		Example: `  wb-local land --check 'go test ./...'
  wb-local lane run --wait 5m -- ./deploy.sh`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.start,
	}
	root.SetOut(&a.help)
	root.SetErr(a.stderr)

	// The variables are read later, since --help prints a flag's default.
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print one JSON document, on failure too")
	flags.StringVar(&a.db, "db", "", "the store: a SQLite file or a postgres:// `URL` (default $WB_LOCAL_DB, else a file in $WB_LOCAL_HOME)")
	flags.StringVar(&a.session, "session", "", "the `ID` that owns lanes (default $WB_LOCAL_SESSION)")

	root.AddCommand(
		newLandCommand(a),
		newDrainCommand(a),
		newWaitCommand(a),
		newCancelCommand(a),
		newShowCommand(a),
		newStatusCommand(a),
		newInitCommand(a),
		newDoctorCommand(a),
		newHookCommand(a),
		newLaneCommand(a),
		newSignalCommand(a),
		newWorkCommand(a),
		newJobsCommand(a),
		newServeCommand(a),
		newSyncCommand(a),
		newPRCommand(a),
	)
	addBuiltinCommands(root)
	refuseUnknownCommands(root)
	addVersionFlag(a, root)
	return root
}

// start runs once the command line has parsed. Every error before it is one of
// usage.
func (a *app) start(cmd *cobra.Command, _ []string) error {
	if err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
		return err
	}
	if a.db == "" && cmd.Flags().Changed("db") {
		return errors.New("--db is empty")
	}
	a.db = cmp.Or(a.db, os.Getenv("WB_LOCAL_DB"))
	a.session = cmp.Or(a.session, os.Getenv("WB_LOCAL_SESSION"))
	if a.json {
		a.stdout = display.JSON(a.stdout)
	}
	a.started = true
	return nil
}

// refuseUnknownCommands makes a misspelt subcommand a usage error. Left alone,
// cobra prints help and exits 0.
func refuseUnknownCommands(group *cobra.Command) {
	if !group.Runnable() {
		group.SuggestionsMinimumDistance = 2
		group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		group.Args = func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
			}
			return cobra.NoArgs(cmd, args)
		}
	}
	for _, child := range group.Commands() {
		refuseUnknownCommands(child)
	}
}

// refuseEmptyFlags keeps an unset shell variable from choosing a flag's default.
func refuseEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty", name)
		}
	}
	return nil
}

func usageMistake(cmd *cobra.Command, err error) error {
	if _, explained := errors.AsType[*failure](err); explained {
		return err
	}
	return usagef("%w; see `%s --help`", err, cmd.CommandPath())
}

// addBuiltinCommands adds cobra's own commands early, so that they get examples
// and usage errors like ours.
func addBuiltinCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  wb-local help lane run"
		case "completion":
			cmd.Example = "  source <(wb-local completion bash)"
			for _, shell := range cmd.Commands() {
				shell.Example = "  " + shell.CommandPath() + " > completions." + shell.Name()
			}
		}
	}
}

// asksForJSON finds --json on a command line that did not parse.
func asksForJSON(args []string) bool {
	for _, arg := range args {
		switch arg {
		case "--":
			return false
		case "--json", "--json=true":
			return true
		}
	}
	return false
}
