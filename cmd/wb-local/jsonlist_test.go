package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
)

func TestAStreamedListIsTheWholeDocument(t *testing.T) {
	tickets := []engine.Ticket{{KeyID: engine.KeyID{Kind: "page", Key: "<a>\n"}, Generation: 1}, {Generation: 2}}
	for n := range len(tickets) + 1 {
		var whole, streamed strings.Builder
		require.NoError(t, (&app{json: true, stdout: &whole}).print(map[string]any{"signals": tickets[:n]}, nil))
		require.NoError(t, printList(&app{json: true, stdout: &streamed}, "signals", infallible(tickets[:n])))
		require.Equal(t, whole.String(), streamed.String())
	}
}

func TestAListThatFailsLeavesOneDocument(t *testing.T) {
	var out strings.Builder
	a := &app{json: true, stdout: &out}
	require.ErrorIs(t, printList(a, "keys", func(yield func(int, error) bool) { yield(0, io.EOF) }), io.EOF)
	require.False(t, a.printed, "the error's document is still to come")
	require.Empty(t, out.String())

	require.ErrorIs(t, printList(a, "keys", func(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, io.EOF) }), io.EOF)
	require.True(t, a.printed)
	require.JSONEq(t, `{"keys": [1]}`, out.String())
}
