#!/usr/bin/env bash
# Runs a Latchkey cluster on this machine's loopback interface.
# It keeps to bash 3.2, which is what macOS has.
set -euo pipefail

usage() {
	cat <<USAGE
Usage: $0 start | stop | status | leader | kill N | clean

  start   Build, start each node that is not running, and wait until all serve
  stop    Stop every node gracefully. The data stays
  status  Show each node's id, port, role, term and applied index
  leader  Print the leader's client port, of the first shard if there are several
  kill N  Kill node N with SIGKILL. start brings it back
  clean   Stop every node and delete its data

Variables:
  NODES        How many nodes a new cluster has (3)
  SHARDS       How many such clusters share the slots (1). Nodes and ports are numbered on through them
  BASE_PORT    Its first client port (7001). Peer ports are $PEER_OFFSET higher, HTTP ports $HTTP_OFFSET
  CLUSTER_DIR  Holds nodeN/pid, nodeN/log and nodeN/data (.cluster in the checkout)
  NODE_BINARY  A latchkey-node to run, in place of building one
  TOOL_BINARY  Likewise a latchkey, which sets the shards up
  LATCHKEY_*   Passed on to the nodes, as in LATCHKEY_LOG_LEVEL=debug. They cannot have TLS
USAGE
}

readonly PATIENCE_SECONDS=30 REPLY_SECONDS=2 PEER_OFFSET=10000 HTTP_OFFSET=20000

die() {
	printf 'cluster.sh: %s\n' "$1" >&2
	exit "${2:-1}"
}

# Settings

checkout() {
	local self=$0 target
	while [[ -L $self ]]; do
		target=$(readlink "$self")
		[[ $target == /* ]] || target=$(dirname "$self")/$target
		self=$target
	done
	cd -P "$(dirname "$self")/.." && pwd
}

# number NAME VALUE MAX prints VALUE, which must be from 1 to MAX.
number() {
	local digits='^[[:space:]]*0*([1-9][0-9]{0,4})[[:space:]]*$'
	if [[ ! $2 =~ $digits ]] || ((BASH_REMATCH[1] > $3)); then
		die "$1 must be a number from 1 to $3, not '$2'" 2
	fi
	echo "${BASH_REMATCH[1]}"
}

# Prints the N of each nodeN folder.
stored_nodes() {
	local folder
	for folder in "$dir"/node*; do
		if [[ -d $folder && ${folder##*/} =~ ^node([1-9][0-9]*)$ ]]; then echo "${BASH_REMATCH[1]}"; fi
	done
}

# Sets shards, per_shard, nodes and base_port. A cluster keeps the ones that it was founded with.
load_layout() {
	local n stored_count='' stored_port='' stored_shards='' remedy="Unset it, choose another CLUSTER_DIR, or delete the data with '$0 clean'"
	for n in $(stored_nodes); do
		if [[ -s $dir/node$n/layout ]]; then read -r stored_count stored_port stored_shards <"$dir/node$n/layout" && : "${stored_shards:=1}"; fi
	done
	per_shard=$(number NODES "${NODES:-${stored_count:-3}}" 99)
	shards=$(number SHARDS "${SHARDS:-${stored_shards:-1}}" $((99 / per_shard)))
	nodes=$((shards * per_shard))
	base_port=$(number BASE_PORT "${BASE_PORT:-${stored_port:-7001}}" $((65536 - HTTP_OFFSET - nodes)))
	[[ $shards == "${stored_shards:-$shards}" ]] ||
		die "SHARDS is $shards, but the cluster in $dir has SHARDS=$stored_shards. $remedy"
	[[ $per_shard == "${stored_count:-$per_shard}" ]] ||
		die "NODES is $per_shard, but the cluster in $dir has NODES=$stored_count. $remedy"
	[[ $base_port == "${stored_port:-$base_port}" ]] ||
		die "BASE_PORT is $base_port, but the cluster in $dir has BASE_PORT=$stored_port. $remedy"
}

load_password() {
	password=
	[[ -z ${LATCHKEY_TLS_CERT:-} ]] || die "this script cannot speak TLS to its nodes: unset LATCHKEY_TLS_CERT, or run latchkey-node yourself"
	[[ -n ${LATCHKEY_PASSWORD_FILE:-} ]] || return 0
	[[ -r $LATCHKEY_PASSWORD_FILE ]] || die "cannot read LATCHKEY_PASSWORD_FILE, $LATCHKEY_PASSWORD_FILE"
	password=$(<"$LATCHKEY_PASSWORD_FILE")
	password=${password#$'\xef\xbb\xbf'} # a byte order mark
	password=${password#"${password%%[![:space:]]*}"}
	password=${password%"${password##*[![:space:]]}"}
}

client_port() { echo $((base_port + $1 - 1)); }
peer_port() { echo $((base_port + $1 - 1 + PEER_OFFSET)); }
http_port() { echo $((base_port + $1 - 1 + HTTP_OFFSET)); }

# Processes

# Prints node N's pid, if it is running. A zombie has no command line, and a
# process that took over the pid has another.
running_pid() {
	local pid command
	for pid in $(possible_pids "$1"); do
		[[ $pid =~ ^[1-9][0-9]*$ ]] || continue
		if [[ -d /proc/self ]]; then
			command=$(tr '\0' ' ' <"/proc/$pid/cmdline") || continue
		else
			command=$(ps -ww -o args= -p "$pid") || continue
		fi
		[[ $command == *" --id n$1 --dir $dir/node$1/data "* ]] && echo "$pid" && return
	done
	return 1
} 2>/dev/null

# A node can outlive its pid file, or have been launched when none could be written.
# stop must still find it, or clean would delete the data under it.
possible_pids() {
	if [[ -s $dir/node$1/pid ]]; then
		cat "$dir/node$1/pid"
	elif [[ -d /proc/self ]]; then
		grep -lF -- "$dir/node$1/data" /proc/[0-9]*/cmdline | cut -d / -f 3
	else
		pgrep -f -- " --id n$1 --dir "
	fi
}

# A process holds its ports until its last thread ends, and then may stay a zombie.
has_exited() {
	local state
	if [[ -d /proc/self ]]; then
		state=$(cat "/proc/$1/status") || return 0
		[[ $state == *$'State:\tZ'* && $state == *$'Threads:\t1\n'* ]]
	else
		state=$(ps -o stat= -p "$1") || return 0
		[[ $state == *Z* ]]
	fi
} 2>/dev/null

# end SIGNAL N... signals the nodes, and waits until they have exited.
end() {
	local signal=$1 n pid pids=() deadline=$((SECONDS + PATIENCE_SECONDS))
	shift
	for n in "$@"; do
		if pid=$(running_pid "$n"); then
			pids[n]=$pid
			{ kill "-$signal" "$pid" && kill -CONT "$pid"; } 2>/dev/null || true
		fi
	done
	for n in "$@"; do
		while [[ -n ${pids[n]:-} ]] && ! has_exited "${pids[n]}"; do
			((SECONDS < deadline)) || die "node $n is still running after $PATIENCE_SECONDS s. See $dir/node$n/log, or use '$0 kill $n'"
			sleep 0.05
		done
		rm -f "$dir/node$n/pid"
	done
}

# Two starts at once would overwrite each other's pid files.
take_turn() {
	local deadline=$((SECONDS + PATIENCE_SECONDS)) holder
	until ln -s $$ "$dir/starting" 2>/dev/null; do
		if holder=$(readlink "$dir/starting") && has_exited "$holder"; then rm -f "$dir/starting"; fi
		((SECONDS < deadline)) || die "another start is under way. If not, delete $dir/starting"
		sleep 0.05
	done
	trap 'rm -f "$dir/starting"' EXIT
}

# launch N starts node N in a process group of its own, out of reach of Ctrl-C.
launch() {
	local home=$dir/node$1 first=$((($1 - 1) / per_shard * per_shard + 1)) n peers=
	for ((n = first; n < first + per_shard; n++)); do peers+=${peers:+,}n$n=127.0.0.1:$(peer_port "$n"); done
	mkdir -p "$home"
	echo "$per_shard $base_port $shards" >"$home/layout"
	set -m
	nohup "$binary" --id "n$1" --dir "$home/data" --peers "$peers" \
		--listen "127.0.0.1:$(client_port "$1")" --peer-listen "127.0.0.1:$(peer_port "$1")" \
		--http-listen "127.0.0.1:$(http_port "$1")" </dev/null >>"$home/log" 2>&1 &
	set +m
	disown $!
	echo $! >"$home/pid"
}

# Talking to nodes

is_listening() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# exchange WORD... sends a command on descriptor 3 and prints the reply's text.
exchange() {
	local LC_ALL=C word request="*$#"$'\r\n' line text # in this locale, lengths are in bytes
	for word in "$@"; do request+="\$${#word}"$'\r\n'$word$'\r\n'; done
	printf %s "$request" >&3
	IFS= read -r -t "$REPLY_SECONDS" line <&3 || return 1
	line=${line%$'\r'}
	text=${line:1}
	if [[ $line == \$* ]]; then IFS= read -r -d '' -n "$text" -t "$REPLY_SECONDS" text <&3 || return 1; fi
	echo "${text//$'\r'/}"
	[[ $line != -* ]]
}

# ask N WORD... prints node N's reply to a command. It fails if that is an error,
# or does not come.
ask() (
	exec 3<>"/dev/tcp/127.0.0.1/$(client_port "$1")" || exit 1
	shift
	if [[ -n $password ]] && ! reply=$(exchange AUTH "$password"); then
		echo "$reply"
		exit 1
	fi
	exchange "$@"
) 2>/dev/null

# Sets info to node N's INFO. Waiting would not mend a wrong password.
load_info() {
	info=$(ask "$1" INFO raft) && return
	case $info in
	NOAUTH* | WRONGPASS* | 'ERR AUTH'*) die "node $1 says: $info Set LATCHKEY_PASSWORD_FILE as it was at the start" ;;
	esac
	return 1
}

info_field() { [[ $info =~ $1:([[:alnum:]]*) ]] && echo "${BASH_REMATCH[1]}"; }

# A read is answered only once a majority has confirmed the leader.
serves() { ask "$1" DBSIZE >/dev/null; }

# Commands

start() {
	local n port down=() pids=()
	take_turn
	load_layout
	load_password
	# It is set for the tool, and a node would want a certificate with it.
	if [[ -n ${LATCHKEY_TLS_CA:-} ]]; then
		echo "These nodes have no TLS: unset LATCHKEY_TLS_CA before you point latchkey at them." >&2
		unset LATCHKEY_TLS_CA
	fi
	for ((n = 1; n <= nodes; n++)); do
		if pids[n]=$(running_pid "$n"); then continue; fi
		down+=("$n")
		for port in "$(client_port "$n")" "$(peer_port "$n")" "$(http_port "$n")"; do
			! is_listening "$port" || die "node $n needs port $port, which is in use. Free it, or start a new cluster with another BASE_PORT"
		done
	done
	if ((${#down[@]} > 0)); then
		binary=${NODE_BINARY:-$root/bin/latchkey-node}
		[[ -n ${NODE_BINARY:-} ]] || make --no-print-directory -s -C "$root" build >&2 || die "the build failed. It needs Go and make"
		for n in "${down[@]}"; do
			launch "$n"
			pids[n]=$!
		done
	fi
	await_service "${pids[@]}"
	if ((shards > 1)) && [[ ! -e $dir/node1/sharded ]]; then share_slots; fi
	status
	suggest
}

shard() { LATCHKEY_ADDR=127.0.0.1:$base_port "${TOOL_BINARY:-$root/bin/latchkey}" shard "$@" </dev/null >/dev/null || die "'latchkey shard $1' failed"; }

# It is done once, so that a restart undoes no move.
share_slots() {
	local n
	shard init
	for ((n = per_shard + 1; n <= nodes; n += per_shard)); do shard add "127.0.0.1:$(client_port "$n")"; done
	shard rebalance
	touch "$dir/node1/sharded"
}

# await_service PID... waits until every node serves, and watches for deaths.
await_service() {
	local ready=0 n pid deadline=$((SECONDS + PATIENCE_SECONDS))
	while ((ready < nodes)); do
		n=0
		for pid in "$@"; do
			n=$((n + 1))
			! has_exited "$pid" || die "node $n died at start. The end of $dir/node$n/log:"$'\n'"$(tail -n 10 "$dir/node$n/log")"
		done
		n=$((ready + 1))
		if load_info "$n" && [[ -n $(info_field raft_leader_id) ]] && serves "$n"; then
			ready=$n
		else
			((SECONDS < deadline)) || die "node $n does not serve after $PATIENCE_SECONDS s. See $dir/node$n/log"
			sleep 0.05
		fi
	done
}

suggest() {
	local follow=
	((shards == 1)) || follow=' -c'
	cat <<TRY

Every node takes reads and writes. Try:
  bin/latchkey --addr 127.0.0.1:$base_port call SET session abc PX 60000
  bin/latchkey --addr 127.0.0.1:$base_port call LOCK.ACQUIRE nightly worker-1 30000
  redis-cli$follow -p $base_port${password:+ --askpass}
  http://127.0.0.1:$(http_port 1)/ in a browser
  $0 kill 1
  $0 stop
TRY
}

status() {
	local n state
	for ((n = 1; n <= nodes; n++)); do
		if ! running_pid "$n" >/dev/null; then
			state=down
		elif load_info "$n"; then
			state=$(printf '%-9s  term %s  applied %s' "$(info_field raft_role)" "$(info_field raft_term)" "$(info_field raft_applied_index)")
		else
			state=silent
		fi
		echo "n$n  port $(client_port "$n")  $state"
	done
}

leader() {
	local n up deadline=$((SECONDS + PATIENCE_SECONDS))
	while ((SECONDS < deadline)); do
		up=0
		for ((n = 1; n <= per_shard; n++)); do
			running_pid "$n" >/dev/null || continue
			up=$((up + 1))
			# A deposed leader may not know it yet, but then it confirms no read.
			if load_info "$n" && [[ $(info_field raft_role) == leader ]] && serves "$n"; then
				client_port "$n"
				return
			fi
		done
		((2 * up > per_shard)) || die "no leader: $up of $per_shard nodes are running, which is no majority. Run '$0 start'"
		sleep 0.05
	done
	die "no leader after $PATIENCE_SECONDS s. See $dir/node*/log"
}

kill_node() {
	local n
	n=$(number "the node to kill" "${1#[nN]}" "$nodes")
	running_pid "$n" >/dev/null || echo "Node $n is not running." >&2
	end KILL "$n"
}

# stop and clean go by the folders, so that they work whatever the variables say.
stop() {
	local n all=()
	for n in $(stored_nodes); do all+=("$n"); done
	if ((${#all[@]} > 0)); then end TERM "${all[@]}"; fi
}

clean() {
	local n
	stop
	for n in $(stored_nodes); do rm -rf "$dir/node$n"; done
}

main() {
	unset CDPATH
	root=$(checkout)
	dir=${CLUSTER_DIR:-$root/.cluster}
	if [[ $* == start ]]; then mkdir -p -- "$dir"; fi
	# A node is known by its command line, so the folder needs one spelling.
	if [[ -d $dir ]]; then dir=$(cd -P -- "$dir" && pwd); fi
	case $#:${1:-} in
	1:start | 1:stop | 1:clean) "$1" ;;
	1:status | 1:leader)
		load_layout
		load_password
		"$1"
		;;
	2:kill)
		load_layout
		kill_node "$2"
		;;
	1:help | 1:-h | 1:--help) usage ;;
	*)
		usage >&2
		exit 2
		;;
	esac
}

main "$@"
