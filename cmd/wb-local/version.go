package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker in a packaged build.
var release string

// version is the release, else what Go recorded of the checkout's tag or commit.
func version() string {
	var recorded string
	if build, ok := debug.ReadBuildInfo(); ok {
		recorded = build.Main.Version
	}
	return cmp.Or(release, recorded, "(devel)")
}

// addVersionFlag stands in for cobra's own, which knows nothing of --json.
func addVersionFlag(a *app, root *cobra.Command) {
	asked := root.Flags().Bool("version", false, "print the version")
	otherwise := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !*asked {
			return otherwise(cmd, args)
		}
		platform := runtime.GOOS + "/" + runtime.GOARCH
		document := map[string]string{"version": version(), "go": runtime.Version(), "platform": platform}
		return a.print(document, func(w io.Writer) {
			fmt.Fprintf(w, "wb-local %s (%s, %s)\n", version(), runtime.Version(), platform)
		})
	}
}
