package rdb

// ErrLongString refuses a string that no request could write.
const ErrLongString Unsupported = "strings of over 64 MiB"

// skipHint passes over a record of a file that says nothing of the keys' contents. It reports
// false if the record is of another kind.
func (r *Reader) skipHint(kind byte) bool {
	switch kind {
	case recordFrequency:
		r.Byte()
	case recordIdleTime:
		r.length()
	case recordTableSizes:
		r.length() // keys
		r.length() // and those with deadlines
	case recordSlotSizes:
		r.length() // the slot
		r.length()
		r.length()
	case recordModuleData:
		r.skipModuleData()
	default:
		return false
	}
	return true
}

// textWithin is Text, but passes over a string that is longer than most.
func (r *Reader) textWithin(most uint64) (text string, fits bool) {
	form := r.textForm()
	if form.size > most {
		r.skip(form.stored)
		return "", false
	}
	return r.charged(r.textIn(form)), true
}

func (r *Reader) skipText() { r.skip(r.textForm().stored) }

// skipModuleData passes over the ID of a module's type, and then tagged items up to a tag of 0.
// It returns the type's name, which is in the ID: nine letters of six bits, and a version of ten.
func (r *Reader) skipModuleData() (name string) {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	const end, signed, unsigned, float, double, text = 0, 1, 2, 3, 4, 5
	id := r.length()
	for shift := 58; shift >= 10; shift -= 6 {
		name += string(letters[id>>shift&63])
	}
	for tag := r.length(); tag != end; tag = r.length() {
		switch tag {
		case signed, unsigned:
			r.length()
		case float:
			r.take(4)
		case double:
			r.take(8)
		default:
			r.require(tag == text)
			r.skipText()
		}
	}
	return name
}

// skipArray passes over a count, where the next insertion goes if that is set, and then for
// each element its index, a tag, and a number of eight bytes or a string.
func (r *Reader) skipArray() {
	const integer, float = 1, 2
	count := r.length()
	if r.length() != 0 {
		r.length()
	}
	for range r.times(count) {
		r.length()
		if tag := r.length(); tag == integer || tag == float {
			r.take(8)
		} else {
			r.skipText()
		}
	}
}
