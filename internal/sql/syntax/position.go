package syntax

// Position lets an error's reader find its place without knowing this package.
func (e *Error) Position() (line, column int) { return e.Line, e.Column }
