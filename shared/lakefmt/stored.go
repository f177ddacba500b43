package lakefmt

// GroupFiles lists the files that hold a file group's present rows.
type GroupFiles struct {
	Partition string `json:"partition"`
	FileID    string `json:"file_id"`
	Rows      int64  `json:"rows"`
	// Files is the base file and then the logs, oldest first. A group that has not been published has none.
	Files []StoredFile `json:"files"`
}

// StoredFile is a base file or a log, as the store has it.
type StoredFile struct {
	// Path is below the table's folder.
	Path    string  `json:"path"`
	Log     bool    `json:"log"`
	Instant Instant `json:"instant"`
	// Bytes is the stored size, or nil if the store does not have the file.
	Bytes *int64 `json:"bytes"`
	// Missing tells a lost file from one that its publication has yet to write.
	Missing bool `json:"missing,omitempty"`
}
