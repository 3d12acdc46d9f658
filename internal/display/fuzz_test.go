package display

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzNoControlGetsThrough(f *testing.F) {
	f.Add("\x1b[2J\u009b\u202e\x7f é", 9)
	f.Fuzz(func(t *testing.T, text string, cut int) {
		require.False(t, strings.ContainsFunc(Line(text), controls))

		encoded, err := json.Marshal(text)
		require.NoError(t, err)
		var out bytes.Buffer
		w, at := JSON(&out), min(max(cut, 0), len(encoded))
		for _, part := range [][]byte{encoded[:at], encoded[at:]} {
			_, err := w.Write(part)
			require.NoError(t, err)
		}
		require.False(t, strings.ContainsFunc(out.String(), controls))
		require.JSONEq(t, string(encoded), out.String())
	})
}
