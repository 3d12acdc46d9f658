package plan

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// A tree is the set of branches merged into it.
type tree uint32

func only(branch int) tree { return 1 << branch }

// A model is a repository whose trees pass and conflict by rule.
type model struct {
	passes    func(tree) bool
	conflicts func(base tree, branch int) bool

	target      tree
	checks, now int // a check takes 100 units of time, and jitter more
	jitter      func() int
	endsAt      map[tree]int
	ended       map[int]Verb
}

func (m *model) merge(base tree, branch int, verdicts map[tree]Result) (tree, Result) {
	if m.conflicts != nil && m.conflicts(base, branch) {
		return base, Conflicts
	}
	return base | only(branch), verdicts[base|only(branch)]
}

// drain runs the planner to the end, holding each step to the package's promises.
func (m *model) drain(t *testing.T, branches, parallel int) {
	t.Helper()
	var waiting []int
	for branch := range branches {
		waiting = append(waiting, branch)
	}
	verdicts := map[tree]Result{}
	m.ended, m.endsAt = map[int]Verb{}, map[tree]int{}
	for len(waiting) > 0 {
		batch := Batch{Target: verdicts[m.target]}
		trees := map[Candidate]tree{{Entry: BareTarget}: m.target}
		base := m.target
		for i, branch := range waiting {
			var inLine, alone Result
			base, inLine = m.merge(base, branch, verdicts)
			trees[Candidate{Entry: i}] = base
			trees[Candidate{Entry: i, Alone: true}], alone = m.merge(m.target, branch, verdicts)
			batch.InLine, batch.Alone = append(batch.InLine, inLine), append(batch.Alone, alone)
		}
		next := Next(batch, parallel)
		var leaving tree
		switch next.Verb {
		case Check:
			require.NotEmpty(t, next.Candidates)
			require.LessOrEqual(t, len(next.Candidates), parallel)
			var wanted []tree
			for _, candidate := range next.Candidates {
				require.NotContains(t, wanted, trees[candidate])
				wanted = append(wanted, trees[candidate])
			}
			m.runUntilOneEnds(t, wanted, verdicts)
		case Land:
			m.target = trees[next.Candidates[0]]
			require.Equal(t, Passed, verdicts[m.target], "landed an unchecked tree")
			leaving = m.target
		case Fail:
			leaving = only(waiting[next.Candidates[0].Entry])
			require.Equal(t, Passed, verdicts[m.target])
			require.Equal(t, Failed, verdicts[m.target|leaving])
		case ReportConflict:
			leaving = only(waiting[next.Candidates[0].Entry])
			require.True(t, m.conflicts(m.target, bits.TrailingZeros32(uint32(leaving))))
		default:
			require.Equal(t, BlockAll, next.Verb)
			require.Equal(t, Failed, verdicts[m.target])
			for _, branch := range waiting {
				require.False(t, m.passes(m.target|only(branch)), "blocked a fix")
			}
			leaving = ^tree(0)
		}
		waiting = slices.DeleteFunc(waiting, func(branch int) bool {
			if leaving&only(branch) != 0 {
				m.ended[branch] = next.Verb
			}
			return leaving&only(branch) != 0
		})
	}
}

func (m *model) runUntilOneEnds(t *testing.T, wanted []tree, verdicts map[tree]Result) {
	for running := range m.endsAt {
		if !slices.Contains(wanted, running) {
			delete(m.endsAt, running)
			delete(verdicts, running)
		}
	}
	for _, candidate := range wanted {
		require.False(t, verdicts[candidate].known(), "checked twice")
		if verdicts[candidate] == Unchecked {
			m.checks++
			verdicts[candidate], m.endsAt[candidate] = Running, m.now+100
			if m.jitter != nil {
				m.endsAt[candidate] += m.jitter()
			}
		}
	}
	first := slices.MinFunc(wanted, func(a, b tree) int { return m.endsAt[a] - m.endsAt[b] })
	m.now, verdicts[first] = m.endsAt[first], map[bool]Result{true: Passed, false: Failed}[m.passes(first)]
	delete(m.endsAt, first)
}

func jitter(seed uint64, most int) func() int {
	random := rand.New(rand.NewPCG(seed, 0))
	return func() int { return random.IntN(most) }
}

func TestFourAtOnceFindOneBadAmongSixteenInAboutThreeRounds(t *testing.T) {
	for seed := range uint64(50) {
		total := 0
		for bad := range 16 {
			m := model{passes: without(only(bad)), jitter: jitter(seed, 3)}
			m.drain(t, 16, 4)
			require.Equal(t, 0xffff&^only(bad), m.target)
			total += m.now
		}
		require.LessOrEqual(t, total/16, 315, "seed %d", seed)
	}
}

func TestACheckThatStillMattersIsNotStopped(t *testing.T) {
	line := []Result{Unchecked, Running, Unchecked, Unchecked, Unchecked, Running, Unchecked, Unchecked}
	require.ElementsMatch(t, []Candidate{{Entry: 1}, {Entry: 5}, {Entry: 7}}, Next(Batch{InLine: line}, 3).Candidates)
	require.ElementsMatch(t, []Candidate{{Entry: 1}, {Entry: 5}}, Next(Batch{InLine: line}, 2).Candidates)
	line[3] = Failed
	require.Equal(t, []Candidate{{Entry: 1}}, Next(Batch{InLine: line}, 1).Candidates)
}

func without(bad tree) func(tree) bool { return func(t tree) bool { return t&bad == 0 } }

func TestSixteenGoodCostOneCheck(t *testing.T) {
	m := model{passes: without(0)}
	m.drain(t, 16, 1)
	require.Equal(t, 1, m.checks)
	require.Equal(t, tree(0xffff), m.target)
}

func TestOneBadAmongSixteenCostsAtMostSeven(t *testing.T) {
	for bad := range 16 {
		m := model{passes: without(only(bad))}
		m.drain(t, 16, 1)
		require.LessOrEqual(t, m.checks, 7, "bad at %d", bad)
		require.Equal(t, 0xffff&^only(bad), m.target)
	}
}

func TestOfTwoThatFailTogetherTheLaterFails(t *testing.T) {
	pair := only(1) | only(3)
	m := model{passes: func(t tree) bool { return t&pair != pair }}
	m.drain(t, 5, 1)
	require.Equal(t, map[int]Verb{0: Land, 1: Land, 2: Land, 3: Fail, 4: Land}, m.ended)
}

func TestARedTargetBlamesNobodyUntilItIsFixed(t *testing.T) {
	m := model{passes: func(tree) bool { return false }}
	m.drain(t, 3, 1)
	require.Equal(t, map[int]Verb{0: BlockAll, 1: BlockAll, 2: BlockAll}, m.ended)

	m = model{passes: func(t tree) bool { return t&only(2) != 0 && t&only(0) == 0 }}
	m.drain(t, 3, 1)
	require.Equal(t, map[int]Verb{0: Fail, 1: Land, 2: Land}, m.ended)
}

func TestAConflictWithAnEntryThatFailsIsForgiven(t *testing.T) {
	m := model{passes: without(only(0)), conflicts: func(base tree, branch int) bool { return branch == 1 && base&only(0) != 0 }}
	m.drain(t, 3, 1)
	require.Equal(t, map[int]Verb{0: Fail, 1: Land, 2: Land}, m.ended)
}

func TestWhatAddsNothingIsReportedOnlyAtTheFront(t *testing.T) {
	require.Equal(t, step(ReportPresent, Candidate{}), Next(Batch{InLine: []Result{AddsNothing, Unchecked}}, 1))
	require.Equal(t, step(Check, Candidate{}), Next(Batch{InLine: []Result{Unchecked, AddsNothing}}, 1))
}

func TestPromisesHoldForArbitraryChecks(t *testing.T) {
	for seed := range uint64(1000) {
		chance := func(key uint64) float64 { return rand.New(rand.NewPCG(seed, key)).Float64() }
		green := chance(1 << 60)
		m := model{
			jitter:    jitter(seed, 300),
			passes:    func(t tree) bool { return chance(uint64(t)) < green },
			conflicts: func(base tree, branch int) bool { return chance(uint64(base)|uint64(branch+1)<<32) < 0.15 },
		}
		branches := 1 + int(seed%12)
		m.drain(t, branches, 1+int(seed%5))
		require.Len(t, m.ended, branches, "seed %d", seed)
	}
}
