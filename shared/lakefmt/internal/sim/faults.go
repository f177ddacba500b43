package sim

import "time"

// addFaults skews the clocks, and spoils some calls: most often writes, since those decide.
func (s *scenario) addFaults() {
	rate := pick(s.rng, 30, 80, 300)
	s.skewed, s.deadline = s.rng.IntN(3) > 0, pick(s.rng, 0, 0, time.Second, 2*lease)
	s.fault = func(c *call) fault {
		if s.skewed && s.rng.IntN(200) == 0 {
			s.jump(c.replica)
		}
		if n := s.rng.IntN(2 * rate); n == 0 || n <= 5 && c.op == opCreate {
			return pick(s.rng, failBefore, failAfter, repeat, landLate, stallBefore, stallBefore, stallAfter, stallAfter, stallAfter, dieBefore, dieAfter)
		}
		if s.lurking() && s.ledger.total > 0 && c.op == opCreate && (isEntry(c.key) || !isPrivate(c.key)) && s.rng.IntN(6) == 0 {
			return pick(s.rng, stallBefore, stallBefore, stallAfter)
		}
		return noFault
	}
	s.stall = func() time.Time {
		if s.lurking() {
			return s.lastRound().Add(s.jitter())
		}
		if round := pick(s.rng, s.rounds...); time.Until(round) > 0 {
			return round.Add(s.jitter())
		}
		return time.Now().Add(time.Duration(s.rng.Int64N(int64(6 * lease))))
	}
}

func (s *scenario) lastRound() time.Time { return s.rounds[len(s.rounds)-1] }

// lurking reports whether an ambush is on. It ends before the janitor comes.
func (s *scenario) lurking() bool { return s.ambush && time.Until(s.lastRound()) > 12*lease }

func (s *scenario) jitter() time.Duration {
	return time.Duration(s.rng.Int64N(int64(pick(s.rng, 10*time.Millisecond, 300*time.Millisecond))))
}

func (s *scenario) jump(r *replica) {
	r.setSkew(time.Duration(s.rng.Int64N(int64(2*maxSkew))-int64(maxSkew)) / pick[time.Duration](s.rng, 1, 100))
	s.count("fault: clock jump")
}
