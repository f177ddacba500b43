// Package query turns what a user asks of a table into reads of one of its
// views, a page at a time. The HTTP routes and the CLI both use it.
//
// A reader ([Feed], [Scan], [Timeline], [DeadLetters]) is opened from the
// user's own words or from a cursor. Read passes it items until the [Page] is
// full. Cursor then names the position after them.
package query
