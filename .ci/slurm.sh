# Slurm 24.11, from Debian 13, in a tree of its own. The tests start it in private namespaces. Sourced by .ci/run.

export GPUPLAN_SLURM_ROOT=/var/tmp/gpuplan-ci/slurm-root

install_slurm() {
  local root=$GPUPLAN_SLURM_ROOT scratch version
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq debootstrap iproute2 >/dev/null
  rm -rf --one-file-system "$root"
  mkdir -p "$root"
  debootstrap --variant=minbase trixie "$root" >/dev/null
  # Installing a daemon must not start it.
  printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
  chmod +x "$root/usr/sbin/policy-rc.d"
  unshare --mount --pid --fork --mount-proc="$root/proc" chroot "$root" \
    env PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive sh -ec '
      apt-get update -qq
      apt-get install -y -qq --no-install-recommends slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge \
        slurmdbd slurm-wlm-mysql-plugin mariadb-server
      apt-get clean
      useradd --create-home alice
      mkdir /lab' >/dev/null
  echo '127.0.0.1 localhost' >"$root/etc/hosts"

  # slurmdbd dies with Debian 13's MariaDB client (error 5027), so it gets the oldest one of the host's Debian 12.
  version=$(apt-cache madison libmariadb3 | awk '{print $3}' | sort -V | sed -n 1p)
  scratch=$(mktemp -d)
  chmod 777 "$scratch"
  (cd "$scratch" && apt-get download -qq "libmariadb3=$version" && dpkg-deb -x ./*.deb unpacked)
  install -D "$scratch"/unpacked/usr/lib/*/libmariadb.so.3 "$root/opt/mariadb-client/libmariadb.so.3"
  rm -r "$scratch"
  touch "$root/installed"
}

[ -e "$GPUPLAN_SLURM_ROOT/installed" ] || install_slurm
