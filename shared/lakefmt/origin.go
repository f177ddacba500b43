package lakefmt

// Origin says where an event's position holds. Events share one by pointer. Either name may be empty, for unknown.
type Origin struct {
	// Table tells the source table from all others that feed the table. A truncate removes only the rows of its own.
	Table string `json:"table,omitempty"`
	// Server names the log. The positions of different logs are never compared: their events are ordered by time.
	Server string `json:"server,omitempty"`
}
