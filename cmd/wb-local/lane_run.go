package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/proc"
	"github.com/wb-local/wb-local/landinglane"
)

// The exit codes that a shell gives.
var (
	codeCannotRun = code{"cannot_run", 126}
	codeNotFound  = code{"no_such_command", 127}
)

func newLaneRunCommand(f *laneFlags) *cobra.Command {
	var req landinglane.AcquireRequest
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD [ARG...]",
		Short: "Run a command while holding the lane",
		Long: `Run CMD as the lane's one operation, and exit with its code. CMD gets the fencing
token in WB_LOCAL_TOKEN. It is stopped, with its children, if the lane is lost
(exit 3) or wb-local is killed.`,
		Example: "  wb-local lane run --wait 5m -- ./deploy.sh",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			command := exec.Command(args[0], args[1:]...)
			if _, err := exec.LookPath(args[0]); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
				return fail(codeNotFound, err)
			} else if err != nil {
				return fail(codeCannotRun, err)
			}
			req.Self.Command = "wb-local lane run -- " + args[0] // the arguments may hold secrets
			return f.withLane(cmd, func(ctx context.Context, lanes *storeLanes) error {
				op, err := lanes.Begin(ctx, f.request(req))
				if err != nil {
					return err
				}
				return f.runOperation(op, command)
			})
		},
	}
	cmd.Flags().SetInterspersed(false)
	addEntryFlags(cmd, &req)
	return cmd
}

func (a *app) runOperation(op *landinglane.Operation, command *exec.Cmd) error {
	record := op.Record()
	if record.TakenOver {
		a.progressf("Took over %s %s", record.Name, describeTakeover(record.Takeover))
	}
	command.Stdin, command.Stdout, command.Stderr = a.stdin, a.childStdout(), a.stderr
	command.Env = append(os.Environ(), fmt.Sprint("WB_LOCAL_TOKEN=", op.Token()), op.Marker())
	err := op.Err()
	if err == nil {
		err = proc.Run(op.Context(), command, proc.Options{Terminal: true})
	}
	if endErr := op.End(); errors.Is(endErr, landinglane.ErrLost) {
		return endErr
	} else if endErr != nil {
		// The command's result stands: to hide it would invite a second run.
		a.progressf("The lane will free itself, though it could not be released: %v", endErr)
	}

	status := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = proc.ExitCode(exit)
	} else if is[*fs.PathError](err) {
		return fail(codeCannotRun, err)
	} else if err != nil {
		return err
	}
	document := struct {
		landinglane.Record
		ExitCode int `json:"exit_code"`
	}{record, status}
	if err := a.print(document, nil); err != nil || status == 0 {
		return err
	}
	return exitStatus(status)
}
