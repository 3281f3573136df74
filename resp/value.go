package resp

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Value is a decoded reply.
type Value struct {
	// Type is the reply's first byte, such as '+' or '%'.
	Type byte
	// Text is the content of any reply but an aggregate, as it was sent.
	Text string
	// Items is the content of an aggregate. A map's keys and values alternate.
	Items []Value
	// Null is set for RESP3's null, and for RESP2's null string and array.
	Null bool
}

// ReadValue decodes one reply. It is for replies that this program has built,
// and for tests: unlike the request parser, it believes the lengths it reads.
func ReadValue(r *bufio.Reader) (Value, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return Value{}, err
	}
	v := Value{Type: line[0], Text: strings.TrimSuffix(line[1:], "\r\n")}
	if strings.IndexByte("+-:,(#_", v.Type) >= 0 {
		v.Null = v.Type == '_'
		return v, nil
	}
	size, err := strconv.Atoi(v.Text)
	v.Text = ""
	switch {
	case err != nil || strings.IndexByte("$=*~>%", v.Type) < 0:
		return Value{}, fmt.Errorf("malformed reply %q", line)
	case size < 0:
		v.Null = true
	case v.Type == '$' || v.Type == '=':
		text := make([]byte, size+len("\r\n"))
		_, err = io.ReadFull(r, text)
		v.Text = string(text[:size])
	default:
		if v.Type == '%' {
			size *= 2
		}
		v.Items = make([]Value, size)
		for i := 0; i < size && err == nil; i++ {
			v.Items[i], err = ReadValue(r)
		}
	}
	return v, err
}

// String shows the value on one line, with its type.
func (v Value) String() string {
	switch {
	case v.Null && v.Type == '*':
		return "(nil array)"
	case v.Null:
		return "(nil)"
	}
	switch v.Type {
	case '+':
		return v.Text
	case '-':
		return "(error) " + v.Text
	case ':':
		return "(integer) " + v.Text
	case '$':
		return strconv.Quote(v.Text)
	case '=':
		return "(verbatim) " + strconv.Quote(v.Text)
	case ',':
		return "(double) " + v.Text
	case '(':
		return "(big number) " + v.Text
	case '#':
		return "(boolean) " + v.Text
	}
	items := make([]string, len(v.Items))
	for i, item := range v.Items {
		items[i] = item.String()
	}
	label := map[byte]string{'%': "(map) ", '~': "(set) ", '>': "(push) "}[v.Type]
	return label + "[" + strings.Join(items, ", ") + "]"
}
