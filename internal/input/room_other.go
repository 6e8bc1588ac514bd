//go:build !unix

package input

// HasRoom reports true, as there is no cap on addresses to ask about.
func HasRoom(int64) bool { return true }
