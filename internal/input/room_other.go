//go:build !unix

package input

func hasRoom(int64) bool { return true }
