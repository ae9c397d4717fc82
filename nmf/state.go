package nmf

import "betanmf/internal/solver/iterate"

// State is an unfinished fit at its best check of the objective. A fit that resumes from it repeats
// the iterations since then, and on the same device ends with the same bits as one that never
// stopped. The State of unfinished restarts has the objectives of those that have finished, and
// the factors of at most one other.
type State struct{ state iterate.State }

// MarshalBinary implements encoding.BinaryMarshaler.
func (s *State) MarshalBinary() ([]byte, error) { return s.state.MarshalBinary() }

// UnmarshalBinary implements encoding.BinaryUnmarshaler. It reads what MarshalBinary wrote in this or an earlier release.
func (s *State) UnmarshalBinary(data []byte) error { return s.state.UnmarshalBinary(data) }

// RestartSettings returns the Options.Restarts, Seed and Init that resume unfinished restarts.
// InitGiven stands for InitW and InitH. For any other state, or nil, restarts is 0.
func (s *State) RestartSettings() (restarts int, seed uint64, init Init) {
	if s == nil || s.state.Restarts == nil {
		return 0, 0, ""
	}
	r := s.state.Restarts
	return len(r.Objectives), r.Seed, Init(r.Init)
}

func (s *State) unwrap() *iterate.State {
	if s == nil {
		return nil
	}
	return &s.state
}
