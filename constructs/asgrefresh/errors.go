package asgrefresh

import "fmt"

// propError is a mistake in the user's terms: where, which prop, its value, and the fix.
type propError struct {
	path, prop string
	value      any
	fix        string
}

func (e propError) Error() string {
	return fmt.Sprintf("%s: %s is %v; %s", e.path, e.prop, e.value, e.fix)
}

// refuse panics, as CDK constructors do.
func refuse(path, prop string, value any, fix string) {
	panic(propError{path, prop, value, fix})
}

// attempt turns a panic, ours or one thrown by CDK, into an error.
func attempt(action func()) (err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case error:
			err = failure
		default:
			err = fmt.Errorf("%v", failure)
		}
	}()
	action()
	return nil
}

// validation reports mistakes that show only once the whole app is built.
// A panic at that stage would take the Node process down with it.
type validation struct{ check func() error }

func (v *validation) Validate() *[]*string {
	var err error
	if panicked := attempt(func() { err = v.check() }); panicked != nil {
		err = panicked
	}
	messages := []*string{}
	if err != nil {
		messages = append(messages, new(err.Error()))
	}
	return &messages
}

func valueOr[T any](pointer *T, fallback T) T {
	if pointer == nil {
		return fallback
	}
	return *pointer
}
