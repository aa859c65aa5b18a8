package rollout

// watchProgress notes when the rollout last moved. Only new highs count, so that churn is not mistaken for progress.
func (s *step) watchProgress() {
	watch := &s.rollout.Watch
	serving := len(s.staying.where(s.serves)) + len(s.warm)
	// A drain takes as long as the user configured it to, and AWS ends it in any case.
	moved := len(s.outgoing) < watch.FewestLeft || serving > watch.MostServing || len(s.draining) > 0
	watch.FewestLeft, watch.MostServing = min(watch.FewestLeft, len(s.outgoing)), max(watch.MostServing, serving)

	// A refresh may have to replace instances that are not stale on its way to those that are.
	if running := s.refresh.running; running != nil {
		if watch.Refresh != running.ID {
			watch.Refresh, watch.RefreshPercent, watch.RefreshLeft = running.ID, running.Percent, running.ToUpdate
		}
		moved = moved || running.Percent > watch.RefreshPercent || running.ToUpdate < watch.RefreshLeft
		watch.RefreshPercent = max(watch.RefreshPercent, running.Percent)
		if watch.RefreshLeft == 0 && watch.RefreshPercent == 0 || running.ToUpdate < watch.RefreshLeft {
			watch.RefreshLeft = running.ToUpdate
		}
	}
	if moved {
		watch.ProgressAt = s.now
	}
}
