package resp

// remainder is what is left of a request that is being skipped.
type remainder struct {
	// hasHeader means that the array's header is still to be read.
	hasHeader bool
	args      int64
	// inArg means that bytes of an argument, and then its line ending, come next.
	inArg bool
	bytes int64
}

// errMalformed ends a skip. The error that began it has said what is wrong.
const errMalformed ProtocolError = "the request cannot be skipped"

// Skip is for when Next has failed. If the request is well formed, and only too large,
// Next then passes over it without keeping it. If not, Next fails again.
func (p *Parser) Skip() {
	p.next, p.looked, p.inArg = 0, 0, false
	p.endRequest()
	p.skipped = remainder{hasHeader: true}
}

// IsSkipping reports whether the request that Skip was called for has yet to end.
func (p *Parser) IsSkipping() bool { return p.skipped != remainder{} }

// skip passes over one header or argument, or reports that it needs more input.
func (p *Parser) skip() (ok bool, err error) {
	r := &p.skipped
	if r.inArg {
		return p.skipArgument()
	}
	marker := byte('$')
	if r.hasHeader {
		marker = '*'
	}
	if p.Buffered() > 0 && p.buf[p.start] != marker {
		return false, errMalformed
	}
	header, ok, err := p.line(errMalformed)
	if !ok {
		return false, err
	}
	n, valid := length(header)
	if !valid || n < 0 {
		return false, errMalformed
	}
	p.endRequest()
	if r.hasHeader {
		*r = remainder{args: n}
	} else {
		*r = remainder{args: r.args - 1, inArg: true, bytes: n}
	}
	return true, nil
}

func (p *Parser) skipArgument() (ok bool, err error) {
	r := &p.skipped
	arrived := min(r.bytes, int64(p.Buffered()))
	p.start += int(arrived)
	r.bytes -= arrived
	if p.Buffered() < len("\r\n") {
		return false, nil
	}
	if string(p.buf[p.start:][:2]) != "\r\n" {
		return false, errMalformed
	}
	p.start += len("\r\n")
	r.inArg = false
	return true, nil
}
