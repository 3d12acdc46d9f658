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

	target         tree
	checks, rounds int
	ended          map[int]Verb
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
	m.ended = map[int]Verb{}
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
			m.rounds++
			require.NotEmpty(t, next.Candidates)
			require.LessOrEqual(t, len(next.Candidates), parallel)
			for _, candidate := range next.Candidates {
				require.Equal(t, Unchecked, verdicts[trees[candidate]], "checked twice")
				m.checks++
				verdicts[trees[candidate]] = map[bool]Result{true: Passed, false: Failed}[m.passes(trees[candidate])]
			}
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

		m = model{passes: without(only(bad))}
		m.drain(t, 16, 4)
		require.LessOrEqual(t, m.rounds, 4, "bad at %d, four at once", bad)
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
			passes:    func(t tree) bool { return chance(uint64(t)) < green },
			conflicts: func(base tree, branch int) bool { return chance(uint64(base)|uint64(branch+1)<<32) < 0.15 },
		}
		branches := 1 + int(seed%12)
		m.drain(t, branches, 1+int(seed%5))
		require.Len(t, m.ended, branches, "seed %d", seed)
	}
}
