package replay

// Applied reports whether an event is no newer than the positions of a key that the table no longer has. It records nothing.
// Several rows may share that key by now, so precombine and time alone say nothing.
func (j *Judge) Applied(e *Event) bool {
	switch {
	case e.Key.Touched == 0 || e.isOtherTable() || e.isOtherServer():
		return false
	case e.Position.Log == 0:
		return e.SeenOffset()
	}
	return j.judgePosition(e) == Replayed
}
