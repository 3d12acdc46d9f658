package git

import (
	"slices"
	"strings"
)

// A message is a commit's text, and the lines of the trailer block that ends it.
type message struct {
	text     string
	trailers []string
}

// splitMessage takes a whole message and what git found to be its trailers.
func splitMessage(whole, trailers string) message {
	whole, trailers = strings.TrimRight(whole, "\n"), strings.TrimRight(trailers, "\n")
	if text, ok := strings.CutSuffix(whole, "\n\n"+trailers); ok {
		return message{text, strings.Split(trailers, "\n")}
	}
	return message{text: whole}
}

// add appends the trailers that the message lacks.
func (m *message) add(trailers ...string) {
	for _, trailer := range trailers {
		if !slices.ContainsFunc(m.trailers, func(t string) bool { return strings.EqualFold(t, trailer) }) {
			m.trailers = append(m.trailers, trailer)
		}
	}
}

func (m *message) addSource(id ObjectID) { m.trailers = append(m.trailers, sourceTrailer+string(id)) }

func (m *message) String() string { return m.text + "\n\n" + strings.Join(m.trailers, "\n") + "\n" }
