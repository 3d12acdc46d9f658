package engine

import "time"

// What a stop prunes must not depend on how loaded the machine is.
func init() { tidyUpTimeout = time.Hour }
