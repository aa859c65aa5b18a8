package sim

// Readings picks one side of each AWS behaviour that could not be established.
// The product must work under all of them.
type Readings struct {
	// RollbackMakesVersion: a rollback gives the group a new launch template version N+2, not N again.
	RollbackMakesVersion bool
	// RefreshKeepsTarget: a running refresh keeps its first target when the group changes.
	RefreshKeepsTarget bool
	// CheckpointCountsStale: with skip matching, a checkpoint is a share of the instances to be replaced, not of the group.
	CheckpointCountsStale bool
	// CheckpointFullBatch: in a small group, a first checkpoint stops after one full batch, not one instance.
	CheckpointFullBatch bool
	// OldestFirst: a refresh replaces the oldest instances first, not the unhealthy ones.
	OldestFirst bool
	// ReverseWhenRollbackDisabled: with rollback disabled, the failed resource still gets a reverse Update.
	ReverseWhenRollbackDisabled bool
}

// ReadingsOf spreads the low six bits of n over the six unknowns.
func ReadingsOf(n uint64) Readings {
	return Readings{n&1 != 0, n&2 != 0, n&4 != 0, n&8 != 0, n&16 != 0, n&32 != 0}
}
