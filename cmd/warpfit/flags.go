package main

import "fmt"

// positive refuses a flag that was given as zero or less, as the library would take 0 for its default.
func positive[T int | float64](flag string, value *T) error {
	if value != nil && !(*value > 0) {
		return usageError{fmt.Errorf("%s must be above 0, not %v", flag, *value)}
	}
	return nil
}

func notNegative[T int | float64](flag string, value T) error {
	if !(value >= 0) {
		return usageError{fmt.Errorf("%s must be 0 or more, not %v", flag, value)}
	}
	return nil
}

func orZero[T any](value *T) (v T) {
	if value != nil {
		v = *value
	}
	return v
}
