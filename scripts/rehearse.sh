#!/usr/bin/env bash
# Follows docs/operations.md with a built package, by running the page's own
# commands. Each host is a network namespace with a throw-away overlay of this
# machine's files, and a small stand-in for systemd that runs the packaged unit.
# Given an older package too, it deploys that one and upgrades from it.
# Needs root, on Debian. Usage: rehearse.sh PACKAGE.deb [OLDER.deb]
set -euo pipefail

package=$(realpath "${1:?usage: rehearse.sh PACKAGE.deb [OLDER.deb]}")
older=$(realpath "${2:-$1}")
guide=$(realpath "$(dirname "$0")/../docs/operations.md")
# In namespaces of its own, every process, mount and link ends with the script.
(($$ == 1)) || exec unshare --mount --net --pid --fork --kill-child --mount-proc "$0" "$@"
mount -t tmpfs tmpfs /run

make_host() { # NAME ADDRESS
	local root=/run/hosts/$1/root
	mkdir -p "/run/hosts/$1"/{root,upper,work}
	mount -t overlay overlay -o "lowerdir=/,upperdir=/run/hosts/$1/upper,workdir=/run/hosts/$1/work" "$root"
	mount --rbind /dev "$root/dev"
	mount -t proc proc "$root/proc"
	mount -t tmpfs tmpfs "$root/run"
	mkdir "$root/rehearsal"
	cp "$older" "$root/rehearsal"
	cp "$older" "$root/rehearsal/older.deb"
	cp "$package" "$root/rehearsal/newer.deb"
	install /run/systemctl "$root/usr/local/sbin"
	ip netns add "$1"
	ip link add "$1" master switch up type veth peer eth0 netns "$1"
	ip -n "$1" address add "$2/24" dev eth0
	ip -n "$1" link set eth0 up
	ip -n "$1" link set lo up
}

cat >/run/systemctl <<'END'
#!/usr/bin/env bash
setting() { sed -n "s/^$1=//p" /lib/systemd/system/latchkey.service; }
daemon() { start-stop-daemon --quiet --oknodo --pidfile /run/latchkey.pid "$@"; }
[[ $1 == start || $1 == enable ]] || daemon --stop --retry TERM/30 --remove-pidfile
read -r program arguments < <(setting ExecStart)
[[ $1 == stop ]] || daemon --start --background --make-pidfile --chuid "$(setting User)" \
	--no-close --exec "$program" -- $arguments >>/run/latchkey.log 2>&1
END

# Prints the Nth block of commands under a heading of the guide.
block() { # HEADING N
	awk -v heading="## $1" -v wanted="$2" '
		/^## / && !inside { under = ($0 == heading) }
		/^```$/ { inside = 0 }
		inside && seen == wanted { print; found = 1 }
		/^```sh$/ && under { inside = 1; seen++ }
		END { if (!found) print "echo no such block in the page; false" }' "$guide"
}

on() { # HOST COMMANDS
	printf '\n== on %s\n%s\n' "$1" "$2"
	ip netns exec "$1" env -i PATH=/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin ID="$1" HOST="10.0.0.${1#n}" \
		chroot "/run/hosts/$1/root" bash -euc "cd /rehearsal; $2"
}

readonly DEPLOY='Deploy on three hosts' MEMBERS='Add and remove nodes' MAJORITY='The majority is lost for good'
exports=$(block "$DEPLOY" 4 | grep ^export)
operator() { on own "$exports"$'\n'"$1"; }
redis() { operator "REDISCLI_AUTH=\$(cat password) redis-cli -e --tls --cacert certs/ca.crt -h $1"; }

hand_files_to() { # HOST
	(cd /run/hosts/own/root/rehearsal && cp --parents password certs/{ca.crt,10.0.0."${1#n}".{crt,key}} "/run/hosts/$1/root/rehearsal")
}

await() { # COMMAND...
	for _ in {1..120}; do
		"$@" && return
		sleep 0.5
	done
	echo "gave up waiting for: $*" >&2
	return 1
}

voters() { (($(operator 'latchkey status' 2>&1 | grep -cE '(leader|follower) +yes') == $1)); }
logged() { grep "$2" "/run/hosts/$1/root/run/latchkey.log"; }

trap '(($? == 0)) || tail -n 20 /run/hosts/n?/root/run/latchkey.log' EXIT
ip link add switch up type bridge
make_host own 10.0.0.100
for n in 1 2 3 4; do make_host "n$n" "10.0.0.$n"; done

for host in own n1 n2 n3 n4; do on "$host" "$(block "$DEPLOY" 1)"; done
on own "$(block "$DEPLOY" 2)"
for host in n1 n2 n3; do
	hand_files_to "$host"
	on "$host" "$(block "$DEPLOY" 3)"
done
await voters 3
on own "$(block "$DEPLOY" 4)"
redis '10.0.0.2 SET greeting hello'
on own 'redis-cli --tls --cacert certs/ca.crt -h 10.0.0.1 GET greeting | grep NOAUTH'
on own 'redis-cli -h 10.0.0.1 PING | grep "needs TLS"'
on own 'curl -fsS --cacert certs/ca.crt https://10.0.0.1:26379/readyz'

upgrade() { # HOST STEP PACKAGE
	on "$1" "PACKAGE=$3.deb LEVEL=1; $(block Upgrade "$2")"
	await voters 3
	operator "$(block Upgrade 2)"
}

for host in own n4; do on "$host" 'dpkg -i newer.deb'; done
if [[ $older != "$package" ]]; then
	for host in n1 n2 n3; do upgrade "$host" 1 newer; done
	upgrade n1 4 older
	upgrade n1 1 newer
fi
for host in n1 n2 n3; do upgrade "$host" 3 newer; done
await operator 'latchkey status --json | grep -c "\"level\": 2" | grep -x 3'

operator "$(block "$MEMBERS" 1)"
hand_files_to n4
on n4 "$(block "$DEPLOY" 3 | sed "s/^LATCHKEY_PEERS=.*/$(block "$MEMBERS" 2)/")"
await voters 4
operator "$(block "$MEMBERS" 3)"
await logged n4 'has been removed'

on n3 'systemctl stop latchkey; rm -r /var/lib/latchkey/*; systemctl start latchkey'
await logged n3 'may not rejoin'
operator "$(block 'A node has lost its data' 1)"
on n3 "$(block 'A node has lost its data' 2)"
await voters 3
operator 'latchkey backup before.backup && latchkey verify'

# n1 has a snapshot, and so the highest commit index after a restart. n2 has every write.
redis '10.0.0.1 RAFT.SNAPSHOT'
on n1 'systemctl stop latchkey'
redis '10.0.0.2 SET late kept'
on n3 'systemctl stop latchkey'
survivor=$(for host in n1 n2; do
	on "$host" "$(block "$MAJORITY" 1)" | awk -F: -v host="$host" '/^raft_last_log_(term|index):/ { printf "%s ", $2 } END { print host }'
done | sort -k1,1n -k2,2n | awk 'END { print $3 }')
[[ $survivor == n2 ]]
on n2 "$(block "$MAJORITY" 2)"
for host in n1 n3; do
	on "$host" "$(block "$MAJORITY" 3 | sed s/10.0.0.1/10.0.0.2/)"
done
await voters 3
on n1 'latchkey-node recover --dry-run --dir /var/lib/latchkey/aside.*'
redis '10.0.0.1 GET late | grep -x kept'
redis '10.0.0.3 GET greeting | grep -x hello'
redis '10.0.0.3 FLUSHALL'
operator 'latchkey restore before.backup'
redis '10.0.0.2 GET greeting | grep -x hello'
printf '\nThe guide works.\n'
