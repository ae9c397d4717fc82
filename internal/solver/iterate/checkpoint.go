package iterate

import "time"

// Checkpointer saves states at intervals. Only one Loop at a time may use it.
type Checkpointer struct {
	Save     func(*State) error
	Interval time.Duration
	NextTime time.Time
}

// checkpoint saves the best check if that is new, and the checkpoint is urgent or due.
func (l *Loop) checkpoint(isUrgent bool) error {
	c, start := l.Checkpointer, time.Now()
	if c == nil || l.IsCheckpointed != nil && !l.IsCheckpointed() || l.savedTraceLength == len(l.best.Trace) || !isUrgent && start.Before(c.NextTime) {
		return nil
	}
	state, err := l.State()
	if err != nil {
		return err
	}
	l.savedTraceLength, err = len(l.best.Trace), c.Save(state)
	c.NextTime = time.Now().Add(max(c.Interval, 20*time.Since(start)))
	return err
}

// CheckpointOnError saves the best check, if the device still works, after a failure that has left
// that intact. It returns the failure.
func (l *Loop) CheckpointOnError(failure error) error {
	_ = l.checkpoint(true) // the first failure is the one to report
	return failure
}
