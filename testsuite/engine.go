package testsuite

func enginePromises[Tx any]() []promise[Tx] {
	type cases = []testCase[Tx]
	return []promise[Tx]{
		{"NoLostSignal", cases{
			{"FollowsTheCallersTransaction", signalFollowsTransaction[Tx]},
			{"InAStorm", noSignalLostInStorm[Tx]},
		}},
		{"Coalesces", cases{
			{"WhileWaitingAndWhileRunning", coalesces[Tx]},
			{"FlagsStayUntilSuccess", flagsStayUntilSuccess[Tx]},
		}},
		{"OneRunPerKey", cases{
			{"AcrossQueuesAndProcesses", oneRunAcrossQueues[Tx]},
			{"UnrenewedLeaseCancels", unrenewedLeaseCancels[Tx]},
			{"LapsedLeaseCancels", lapsedLeaseCancels[Tx]},
			{"OnlyKnownKinds", takesOnlyKnownKinds[Tx]},
		}},
		{"Fenced", cases{
			{"CommitsAllOrNothing", commitsAllOrNothing[Tx]},
			{"ReplacedRunWritesNothing", replacedRunWritesNothing[Tx]},
		}},
		{"PageFence", cases{
			{"BoundedPages", fansOutIntoPages[Tx]},
			{"DirectRefreshWins", directRefreshBeatsPage[Tx]},
			{"RunningTargetIsNotPaged", runningTargetIsNotPaged[Tx]},
			{"SupersededPageFetchesNothing", supersededPageFetchesNothing[Tx]},
			{"ParkedPageStrandsNothing", parkedPageStrandsNothing[Tx]},
			{"EmptyPageIsNoKey", emptyPageIsNoKey[Tx]},
		}},
		{"Isolated", cases{{"EachQueueHasItsWorkers", queuesAreIsolated[Tx]}}},
		{"Promotes", cases{{"OnlyUpwards", promotes[Tx]}}},
		{"OnTime", cases{
			{"NotBefore", runsOnTime[Tx]},
			{"AfterARun", delaysTheNextRun[Tx]},
			{"LongAfterARun", keepsADistantTime[Tx]},
		}},
		{"Observed", cases{{"AttemptsAndDeadlines", isObserved[Tx]}}},
		{"BacksOff", cases{
			{"OnlyInteractiveCutsItShort", backsOff[Tx]},
			{"RunAgainUsesNoAttempt", runAgainUsesNoAttempt[Tx]},
			{"ParksInTheEnd", parksInTheEnd[Tx]},
			{"AnyErrorIsStored", anyErrorIsStored[Tx]},
		}},
		{"Recovers", cases{
			{"KilledWorker", recoversKilledWorker[Tx]},
			{"SlowHandlerIsLeftAlone", slowHandlerIsLeftAlone[Tx]},
			{"CleanStop", cleanStopHandsBack[Tx]},
			{"UnansweredCommit", recoversUnansweredClaim[Tx]},
		}},
		{"RepairsOrphans", cases{
			{"EachTerminalState", repairsOrphans[Tx]},
			{"BoundedAndResumed", repairResumes[Tx]},
			{"BesideOtherPasses", repairsConcurrently[Tx]},
		}},
		{"LocksInOrder", cases{
			{"OverlappingBatches", overlappingBatches[Tx]},
			{"CrossedFollowUps", crossedFollowUps[Tx]},
			{"OpenTransaction", openTransaction[Tx]},
			{"CrowdAtALockedKey", crowdAtLockedKey[Tx]},
		}},
		{"Waits", cases{
			{"InAnotherProcess", waitsInAnotherProcess[Tx]},
			{"UntilAnyKeyParks", parkedKeyEndsALongWait[Tx]},
		}},
		{"Pages", cases{{"UniqueAndResumed", backfillResumes[Tx]}}},
		{"StaysRiver", cases{
			{"PeriodicJobsPluginsAndWorkers", hostsRiverFeatures[Tx]},
			{"PointerJobIsASignal", pointerJobIsASignal[Tx]},
			{"PluginFailsAJob", pluginFailureIsAnAttempt[Tx]},
		}},
		{"Bounded", cases{{"PrunesOnlyWhatIsFinished", prunes[Tx]}}},
		{"RefusesBadKeys", cases{{"StoresNoneOfTheBatch", refusesBadKeys[Tx]}}},
	}
}
