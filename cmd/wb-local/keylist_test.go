package main

import (
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzKeyList(f *testing.F) {
	f.Add("alpha\nbeta gamma\n\nnaïve")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") || len(text) > 4096 {
			return
		}
		keysOf := func(text string) (keys []string) {
			require.NoError(t, scanKeys(iotest.OneByteReader(strings.NewReader(text)), func(_ int, key string) error {
				keys = append(keys, key)
				return nil
			}))
			return keys
		}
		clean := keysOf(text)
		require.Equal(t, strings.Fields(text), strings.Fields(strings.Join(clean, " ")))
		for _, end := range []string{"\r\n", "\r", " \t\n\n"} {
			require.Equal(t, clean, keysOf("\ufeff"+strings.ReplaceAll(text, "\n", end)), "%q", end)
		}
	})
}
