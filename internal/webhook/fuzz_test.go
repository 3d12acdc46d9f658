package webhook

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine/refresh"
)

func FuzzClassify(f *testing.F) {
	for event := range classifiers {
		f.Add(event, []byte(`{`+repo+`, "ref": "refs/heads/main", "sha": "a", "action": "deleted", "repositories": [{"full_name": "a/b"}],
			"pull_request": {"number": 1, "stack": {"number": 2}}, "issue": {"number": 3, "pull_request": {}}, "check_run": {"head_sha": "b"}}`))
	}
	f.Fuzz(func(t *testing.T, event string, body []byte) {
		n, err := classify(event, body)
		if err != nil {
			require.Empty(t, n.signals)
		}
		for _, s := range n.signals {
			require.NoError(t, s.Validate())
			args, err := refresh.Parse(s.ID(), s.Flags)
			require.NoError(t, err)
			require.Equal(t, s.ID(), args.Signal().ID())
		}
	})
}
