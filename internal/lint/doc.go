// Package lint holds the house rules that no linter checks, as tests over the whole tree.
// Run them with go test ./internal/lint.
package lint
