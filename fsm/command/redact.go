package command

import "slices"

// Redacted is what operators see in place of a secret.
const Redacted = "(redacted)"

// RedactFrom returns a Spec.Redact that hides an argument and all that follow it.
func RedactFrom(first int) func(args []string) {
	return func(args []string) {
		for i := first; i < len(args); i++ {
			args[i] = Redacted
		}
	}
}

// WithoutSecrets returns a request as operators may see it. It leaves args as they are.
func (s *Spec) WithoutSecrets(args []string) []string {
	if s.Redact != nil {
		args = slices.Clone(args)
		s.Redact(args)
	}
	return args
}
