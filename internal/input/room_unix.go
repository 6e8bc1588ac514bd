//go:build unix

package input

import "golang.org/x/sys/unix"

// HasRoom reports whether the process may take so many more bytes. It only reserves addresses, which a cap such as ulimit -v refuses.
func HasRoom(bytes int64) bool {
	room, err := unix.Mmap(-1, 0, int(bytes), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err == nil && unix.Munmap(room) == nil
}
