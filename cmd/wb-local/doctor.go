package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/doctor"
)

func newDoctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say what would keep this clone from landing, and how to mend it",
		Long: `Look at git, the target and its remote, the settings and the programs that they name,
the store and the queue. Nothing is mended, and no check is run.

A warning leaves the exit code 0. The first problem makes it 2 if it lies in the
settings, and otherwise 1.`,
		Example: "  wb-local doctor\n  wb-local doctor --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := doctor.Examine(cmd.Context(), ".", a.askedPlace())
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			problem := slices.IndexFunc(findings, func(f doctor.Finding) bool { return f.Severity == doctor.Problem })
			err := a.print(map[string]any{"ok": problem < 0, "findings": findings}, func(w io.Writer) { printFindings(w, findings) })
			switch {
			case err != nil || problem < 0:
				return err
			case findings[problem].Topic == doctor.Settings:
				return exitStatus(codeSettings.exit)
			}
			return exitStatus(codeError.exit)
		},
	}
}

func printFindings(w io.Writer, findings []doctor.Finding) {
	const row = "%-8s %-9s %s\n"
	for _, f := range findings {
		fmt.Fprintf(w, row, f.Severity, f.Topic, safeLine(f.Message))
		if f.Remedy != "" {
			fmt.Fprintf(w, row, "", "to mend:", f.Remedy)
		}
	}
}
