#!/usr/bin/env bash
# Starts or stops a Slurm of one node on 127.0.0.1, for the tests. It needs root.
#
#   eval "$(.ci/slurm.sh start)"    sets ADVGAP_TEST_SLURM, the path of its slurm.conf
#   .ci/slurm.sh stop
set -euo pipefail

state=${ADVGAP_SLURM_STATE:-/tmp/advgap-slurm}
port=${ADVGAP_SLURM_PORT:-16817} # and the next one
export SLURM_CONF=$state/slurm.conf PATH=$PATH:/usr/sbin

die() {
  echo "slurm.sh: $*" >&2
  exit 1
}

# within SECONDS COMMAND... waits for a command to succeed.
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

install_packages() {
  command -v slurmctld >/dev/null && command -v munged >/dev/null && return
  # No service may start: only the daemons below are ours to stop.
  apt-get update -qq
  RUNLEVEL=1 SYSTEMD_OFFLINE=1 DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends slurm-wlm munge
}

# The node claims four CPUs whatever it has, and arrays are short so that the tests meet the limit.
configure() {
  cat >"$SLURM_CONF" <<CONF
ClusterName=advgap
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket=$state/munge.socket,cred_expire=5
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller/pid
SlurmdPidFile=$state/node/pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
MaxArraySize=4
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000
PartitionName=main Nodes=node Default=YES
PartitionName=other Nodes=node
CONF
}

launch() {
  "$@" </dev/null >"$state/$1.log" 2>&1 &
  echo $! >"$state/$1.pid"
}

is_idle() { [ "$(sinfo --noheader --partition=main --format=%T 2>/dev/null)" = idle ]; }
is_empty() { [ -z "$(squeue --noheader 2>/dev/null)" ]; }

# A process is ours if it has our configuration; its number alone may have been reused.
is_ours() { grep -qzxF "SLURM_CONF=$SLURM_CONF" "/proc/$1/environ" 2>/dev/null; }
is_gone() { ! is_ours "$1"; }
runs() { [ -f "$state/$1.pid" ] && is_ours "$(<"$state/$1.pid")"; }

start() {
  [ ! -e "$state" ] || die "$state exists; run .ci/slurm.sh stop first"
  install_packages >&2
  mkdir -m 755 "$state" "$state/controller" "$state/node"
  configure
  mungekey --create --keyfile="$state/munge.key"
  launch munged --foreground --socket="$state/munge.socket" --key-file="$state/munge.key" \
    --pid-file="$state/munge.lock" --seed-file="$state/munge.seed"
  within 10 test -S "$state/munge.socket" || give_up
  launch slurmctld -D
  launch slurmd -D -N node
  within 60 is_idle || give_up
  printf 'export ADVGAP_TEST_SLURM=%q\n' "$SLURM_CONF"
}

give_up() {
  tail -n 20 "$state"/*.log >&2
  stop
  die "Slurm did not start"
}

stop() {
  [ -f "$SLURM_CONF" ] || return 0
  if runs slurmctld; then
    scancel --user=root || true
    within 40 is_empty || echo "slurm.sh: some jobs have not ended" >&2
  fi
  local daemon pid
  for daemon in slurmd slurmctld munged; do
    runs "$daemon" || continue
    pid=$(<"$state/$daemon.pid")
    kill "$pid"
    within 20 is_gone "$pid" || kill -KILL "$pid"
  done
  rm -rf "$state"
}

[ "$EUID" = 0 ] || die "this needs root"
case ${1:-} in
start) start ;;
stop) stop ;;
*) die "usage: .ci/slurm.sh start|stop" ;;
esac
