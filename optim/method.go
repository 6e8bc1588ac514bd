package optim

// Method is a way to minimise: one of this package's structs, or a pointer to one.
// A method holds only settings, so it is safe to share and to use again.
type Method interface {
	// value returns the struct itself. Go has no generic methods, so Minimise picks the algorithm by its type.
	value() Method
}
