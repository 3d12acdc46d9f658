package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/github/fakegithub"
	"github.com/wb-local/wb-local/internal/github/fakegithub/faketest"
	"github.com/wb-local/wb-local/internal/mirror"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

var historySeed = flag.Uint64("seed", 0, "the history that TestTheMirrorConverges plays (default: a new one)")

func TestTheMirrorConverges(t *testing.T) {
	seed := cmp.Or(*historySeed, rand.Uint64())
	t.Logf("to play this history again, add -seed %d", seed)
	onEachStore(t, func(t *testing.T, s *sandbox) {
		hub := faketest.New(t)
		hub.SetQuota(fakegithub.Quota{Limit: 1e6, Remaining: 1e6, Reset: time.Now().Add(time.Hour)})
		team := newHistory(hub, rand.New(rand.NewPCG(seed, 1)))
		post := &badPost{hub: hub, random: rand.New(rand.NewPCG(seed, 2)), lost: map[string]fakegithub.Delivery{}}
		team.play(4)
		kill := serveAsApp(s, hub)

		const rounds = 4
		for round := range rounds {
			team.play(20)
			post.deliverSome()
			// While serve waits for an answer, that answer goes stale.
			release := holdAnAnswer(t, hub)
			team.play(10)
			if round%2 == 0 {
				release()
				team.rename()
				continue
			}
			var delivering sync.WaitGroup
			delivering.Go(post.deliverSome)
			kill()
			release()
			delivering.Wait()
			if round == rounds-1 {
				post.admitLosses()
			}
			kill = serveAsApp(s, hub)
		}

		copied := mirror.New(storetest.Open(t, s.db), nil, nil, mirror.Config{})
		converge := func() {
			want := team.truth()
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				require.Equal(c, want, pictureOf(t.Context(), c, copied, want.Name))
				require.NotEmpty(c, hub.Requests(fakegithub.Redeliver), "serve asks for no lost delivery")
			}, hung, 250*time.Millisecond)
		}
		converge()

		// A start sweeps, which could hide a delivery that signals too little. So
		// the history goes on with no start, and with no loss.
		team.play(20)
		team.rename()
		team.play(20)
		for _, d := range slices.Backward(slices.Repeat(hub.TakeDeliveries(), 2)) {
			require.Equal(t, http.StatusAccepted, hub.Deliver(d))
		}
		converge()
	})
}

// serveAsApp starts serve, and points the fake's webhooks at it.
func serveAsApp(s *sandbox, hub *fakegithub.Server) (kill func()) {
	const secret = "shared secret"
	s = s.in(s.t.TempDir())
	require.NoError(s.t, os.WriteFile(s.path("key.pem"), fakegithub.AppKey(), 0o600))
	s.env = slices.Concat(s.env, hub.Env(), []string{
		fmt.Sprint("WB_LOCAL_GITHUB_APP_ID=", fakegithub.AppID),
		fmt.Sprint("WB_LOCAL_GITHUB_INSTALLATION_ID=", fakegithub.InstallationID),
		"WB_LOCAL_GITHUB_KEY_FILE=key.pem", "WB_LOCAL_WEBHOOK_SECRET=" + secret,
	})
	serve := s.start("sh", "-c", "exec wb-local serve --listen 127.0.0.1:0 acme/app 2>log")
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Log(s.await("log"))
		}
	})

	serving := regexp.MustCompile(`serving.*(http://127\.0\.0\.1:\d+)`)
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		log, _ := os.ReadFile(s.path("log"))
		found := serving.FindSubmatch(log)
		require.NotNil(c, found)
		hub.SetHook(string(found[1])+"/webhook", secret)
	}, hung, 10*time.Millisecond)
	return func() {
		require.NoError(s.t, serve.Process.Kill())
		require.Equal(s.t, -1, serve.wait(), "serve had ended by itself")
	}
}

// holdAnAnswer returns once a pull request has been read, with the answer still on its way.
func holdAnAnswer(t *testing.T, hub *fakegithub.Server) (release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	hub.After(fakegithub.GetPull, func() {
		close(held)
		select {
		case <-released:
		case <-t.Context().Done():
		}
	})
	select {
	case <-held:
	case <-time.After(hung):
		require.Fail(t, "serve fetches no pull request")
	}
	return func() { close(released) }
}

// badPost drops, doubles, delays and reorders deliveries.
type badPost struct {
	hub    *fakegithub.Server
	random *rand.Rand
	late   []fakegithub.Delivery
	lost   map[string]fakegithub.Delivery // by GUID
}

func (p *badPost) deliverSome() {
	now := p.late
	p.late = nil
	for _, d := range p.hub.TakeDeliveries() {
		switch p.random.IntN(5) {
		case 0:
			p.lost[d.GUID] = d
		case 1:
			p.late = append(p.late, d)
		case 2:
			now = append(now, d, d)
		default:
			now = append(now, d)
		}
	}
	p.random.Shuffle(len(now), func(i, j int) { now[i], now[j] = now[j], now[i] })
	for _, d := range now {
		if _, lost := p.lost[d.GUID]; !lost && p.hub.Deliver(d) != http.StatusAccepted {
			p.lost[d.GUID] = d
		}
	}
}

// admitLosses puts what never arrived in GitHub's log, dated so that serve does
// not take it for still being on its way.
func (p *badPost) admitLosses() {
	p.hub.Advance(-10 * time.Minute)
	defer p.hub.Advance(10 * time.Minute)
	for _, d := range p.late {
		p.hub.Drop(d)
	}
	for _, d := range p.lost {
		p.hub.Drop(d)
	}
}

func pictureOf(ctx context.Context, c *assert.CollectT, m *mirror.Mirror, name string) picture {
	repo, err := m.Repository(ctx, mirror.Repo(name))
	require.NoError(c, err)
	rules, err := m.Rules(ctx, repo.ID)
	require.NoError(c, err)
	pulls, err := m.PullRequests(ctx, repo.ID, true)
	require.NoError(c, err)

	seen := picture{repo.FullName, repo.DefaultHead, slices.Sorted(slices.Values(rules.RequiredChecks)), map[int]pullPicture{}, map[int]map[int]int{}}
	for _, listed := range pulls {
		p, err := m.PullRequest(ctx, repo.ID, listed.Number)
		require.NoError(c, err)
		checks := map[string]mirror.Outcome{}
		for _, check := range p.Checks.All {
			checks[check.Name] = check.Outcome
		}
		seen.Pulls[p.Number] = pullPicture{
			Title: p.Title, Branch: p.HeadRef, Base: p.BaseRef, Head: p.HeadSHA, State: p.State, Draft: p.Draft, FromFork: p.Fork != "",
			Stack: p.Stack, Position: p.StackPosition, Review: p.Review, Mergeable: p.Mergeable, Checks: checks,
		}
		if p.Stack != 0 {
			stack, err := m.Stack(ctx, repo.ID, p.Stack)
			require.NoError(c, err)
			seen.Stacks[p.Stack] = map[int]int{}
			for i, member := range stack.Members {
				seen.Stacks[p.Stack][i+1] = member
			}
		}
	}
	return seen
}
