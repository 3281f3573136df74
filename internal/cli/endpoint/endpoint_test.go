package endpoint

import (
	"crypto/tls"
	"reflect"
	"strings"
	"testing"
)

func TestAddressesFillInFromTheDefaults(t *testing.T) {
	secure := &tls.Config{}
	defaults := Endpoint{Username: "u", Password: "p", TLS: secure}
	for addr, want := range map[string]Endpoint{
		" db1:7001\r\n":               {Addr: "db1:7001", Username: "u", Password: "p", TLS: secure},
		"[::1]:7001":                  {Addr: "[::1]:7001", Username: "u", Password: "p", TLS: secure},
		"redis://db1":                 {Addr: "db1:6379", Username: "u", Password: "p"},
		"REDIS://:a%2Cb@db1:7001/":    {Addr: "db1:7001", Username: "u", Password: "a,b"},
		"rediss://ann:secret@db1:1/3": {Addr: "db1:1", Username: "ann", Password: "secret", DB: 3, TLS: secure},
	} {
		if got, err := ParseAll([]string{addr}, defaults); err != nil || !reflect.DeepEqual(got[0], want) {
			t.Errorf("%q gave %+v, %v", addr, got, err)
		}
	}
	if got, err := ParseAll([]string{"rediss://db1", "db2:1"}, Endpoint{}); err != nil || got[0].TLS == nil || got[1].TLS != nil {
		t.Errorf("with no defaults: %+v, %v", got, err)
	}
}

func TestWrongAddressesAreRefusedWithoutTheirPasswords(t *testing.T) {
	for _, addrs := range [][]string{
		{}, {""}, {"db1"}, {"db1:0"}, {"db1:70000"}, {"db1:1,db2:2"}, {"secret@db1:1"}, {"http://db1:1"}, {"unix:///secret"},
		{"redis://:secret%@db1"}, {"redis://:secret/x@db1"}, {"redis://:1#secret@db1"}, {"redis://:secret@db1/x"},
		{"redis://:secret@db1?max_retries=3"}, {"redis://:secret@db1/1", "db2:1"},
	} {
		if _, err := ParseAll(addrs, Endpoint{}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v", addrs, err)
		}
	}
}
