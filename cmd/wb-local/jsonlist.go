package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
)

// printList writes the JSON document {name: [items]} without holding it in memory.
// If items fail after the first, the document still ends, and the error goes to stderr.
func printList[T any](a *app, name string, items iter.Seq2[T, error]) error {
	out := bufio.NewWriter(a.stdout)
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("    ", "  ")

	var failed error
	before := fmt.Sprintf("{\n  %q: [\n    ", name)
	for item, err := range items {
		encoded.Reset()
		if failed = cmp.Or(err, encoder.Encode(item)); failed != nil {
			break
		}
		_, _ = out.WriteString(before) // its error is the next write's too
		if _, err := out.Write(bytes.TrimSpace(encoded.Bytes())); err != nil {
			return err
		}
		a.printed, before = true, ",\n    "
	}
	switch {
	case a.printed:
		_, _ = out.WriteString("\n  ]\n}\n")
		return cmp.Or(failed, out.Flush())
	case failed != nil:
		return failed
	}
	return a.print(map[string][]T{name: {}}, nil)
}

func infallible[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}
