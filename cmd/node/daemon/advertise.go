package daemon

import (
	"context"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
)

// lookupTimeout keeps a resolver that does not answer from holding up the start.
const lookupTimeout = time.Second

// advertise sets the address to which clients are sent, and reports whether its host is a
// guess that a better one may replace. The peer address must have been set.
func (f *flags) advertise(config *cluster.Config, clients net.Listener) (isGuess bool) {
	bound := clients.Addr().(*net.TCPAddr)
	config.ClientAddress = reachable(f.Listen, clients)
	if f.Advertise != "" {
		config.ClientAddress = string(f.Advertise)
	}
	if f.Advertise != "" || !bound.IP.IsUnspecified() {
		return false
	}
	// A container's host name means nothing outside it. But a certificate may be for the name alone.
	if isGuess = f.TLSCert == ""; isGuess {
		config.ClientAddress = net.JoinHostPort(ownIP(config.PeerAddress).String(), strconv.Itoa(bound.Port))
	}
	config.Logger.Warn("--listen names no one address, so the one for Sentinel clients and the tool is a guess: "+
		"if they cannot reach it, give --advertise", "address", config.ClientAddress)
	return isGuess
}

// ownIP prefers the address by which the other nodes reach this one, since that is known
// to work. Then come the host name's, and any interface's.
func ownIP(peerAddress string) netip.Addr {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	peerHost, _, _ := net.SplitHostPort(peerAddress)
	hostName, _ := os.Hostname()
	for _, host := range []string{peerHost, hostName} {
		found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // on an error there are none
		if ip, ok := bestIP(found); ok {
			return ip
		}
	}
	if ip, ok := bestIP(interfaceIPs()); ok {
		return ip
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

func interfaceIPs() (ips []netip.Addr) {
	addresses, _ := net.InterfaceAddrs() // on an error there are none
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			ips = append(ips, prefix.Addr())
		}
	}
	return ips
}

// bestIP picks an address that other machines can reach, of IPv4 if there is one.
func bestIP(ips []netip.Addr) (best netip.Addr, found bool) {
	for _, ip := range ips {
		if ip = ip.Unmap(); ip.IsGlobalUnicast() && (!found || (ip.Is4() && !best.Is4())) {
			best, found = ip, true
		}
	}
	return best, found
}
