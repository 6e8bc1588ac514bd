//go:build !unix

package input

func HasRoom(int64) bool { return true }
