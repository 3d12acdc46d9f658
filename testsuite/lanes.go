package testsuite

func lanePromises[Tx any]() []promise[Tx] { return nil }
