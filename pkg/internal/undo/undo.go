// Package undo releases resources newest first, as verbs objects require.
package undo

import (
	"errors"
	"io"
)

// Stack holds what is to be undone. The zero value is empty.
type Stack struct{ steps []func() error }

// Push adds a step.
func (s *Stack) Push(step func() error) { s.steps = append(s.steps, step) }

// Own adds the closing of a resource.
func (s *Stack) Own(resource io.Closer) { s.Push(resource.Close) }

// Close takes every step, and empties the stack. It returns the first failure, since the later
// ones follow from it.
func (s *Stack) Close() error {
	var first error
	for i := len(s.steps) - 1; i >= 0; i-- {
		if err := s.steps[i](); first == nil {
			first = err
		}
	}
	s.steps = nil
	return first
}

// Fail closes the stack on the way out of a failure, which it returns.
func (s *Stack) Fail(err error) error { return errors.Join(err, s.Close()) }
