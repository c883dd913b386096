//go:build !linux

package webhookinbox

// volatileFilesystem knows only Linux's, which is where containers run.
func volatileFilesystem(string) string { return "" }
