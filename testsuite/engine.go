package testsuite

func enginePromises[Tx any]() []promise[Tx] { return nil }
