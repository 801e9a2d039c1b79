"""A real Slurm with fake GPUs, in namespaces of its own: it has only a private loopback, and dies with its pid 1.

Needs root, and the Debian tree that .ci/slurm.sh installs and names in GPUPLAN_SLURM_ROOT.
"""

import json
import os
import re
import shlex
import stat
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from gpuplan.api.adapters.slurm.site_files import write_site_files
from gpuplan.models.reading import expand_hosts

ROOT = os.environ.get("GPUPLAN_SLURM_ROOT")
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
INCLUDE = "Include gpuplan.conf\n"

SLURM_CONF = """\
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=/lab/state
SlurmdSpoolDir=/lab/spool/%n
SlurmctldPidFile=/run/ctld.pid
SlurmdPidFile=/run/%n.pid
SlurmctldLogFile=/lab/log/ctld.log
SlurmdLogFile=/lab/log/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
GresTypes=gpu,shard,tmp
Licenses=solver:2
TopologyPlugin=topology/block
"""

QUICK_TIMINGS = """\
AuthInfo=cred_expire=5
KillWait=2
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
"""

ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStorageTRES=gres/gpu
AccountingStorageEnforce=associations,limits
"""

SLURMDBD_CONF = """\
DbdHost=localhost
DbdAddr=127.0.0.1
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
LogFile=/lab/log/dbd.log
PidFile=/run/dbd.pid
"""

ENTER = """\
ip link set lo up; hostname localhost
# getaddrinfo fails when 127.0.0.1 is the only address.
ip addr add 127.0.0.2/8 dev lo
mount -t tmpfs run "$1/run"; mount -o bind,ro /sys "$1/sys"
mount --bind "$2" "$1/lab"; mount --bind "$2/etc" "$1/etc/slurm"
exec chroot "$1" env -i PATH=/usr/sbin:/usr/bin bash -e /lab/boot.sh
"""

BOOT = """\
install -d -o munge -g munge /run/munge; setpriv --reuid munge --regid munge --clear-groups munged
if [ -e /etc/slurm/slurmdbd.conf ]; then
  install -d -o mysql /run/mysqld; cp -a /var/lib/mysql /run/mysql
  setsid -f mariadbd --user=mysql --datadir=/run/mysql --skip-networking
  until mariadb-admin ping >/dev/null 2>&1; do sleep .1; done
  LD_LIBRARY_PATH=/opt/mariadb-client slurmdbd
  until sacctmgr -n show cluster >/dev/null 2>&1; do sleep .2; done
fi
slurmctld -c -i
until scontrol ping >/dev/null 2>&1; do sleep .1; done
for node in $(sinfo -hN -o %N | sort -u); do slurmd -N $node & done; wait
while sinfo -hN -o %T | grep -qvx idle; do sleep .1; done
touch /lab/ready
while :; do sleep 3600 & wait; done
"""


def until(condition, seconds=60, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return result


class Lab:
    """`blocks` racks of `size` four-GPU nodes, n1 and on, in the partition nvl; h1 and h2 have eight, in hgx.

    h1 and h2 also have scratch space and four shards a GPU. c1 has no GPU, and is in the partition cpu.
    Unless it is `quick`, it has Slurm's default timings, and an epilog of a second.
    """

    prefix = ()

    def __init__(
        self, folder, *, blocks, size, block_sizes, accounting=False, planner=True, threads=1, settings="", quick=True
    ):
        self.folder = Path(folder)
        self.blocks = {f"b{b + 1}": [f"n{b * size + i + 1}" for i in range(size)] for b in range(blocks)}
        timings = QUICK_TIMINGS if quick else "Epilog=/lab/epilog.sh\n"
        self._configure(blocks * size, block_sizes, accounting, planner, threads, timings + settings)

    def _configure(self, count, block_sizes, accounting, planner, threads, settings):
        etc = self.folder / "etc"
        for name in ("etc", "state", "spool", "log", "gpu"):
            (self.folder / name).mkdir(parents=True)
        for folder in (self.folder, etc):
            folder.chmod(0o755)
        for index in range(8):
            os.mknod(self.folder / f"gpu/g{index}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        lines = [SLURM_CONF, ACCOUNTING * accounting, settings]
        gres = []
        for names, total, port, kind, gpus, partition in (
            (f"n[1-{count}]", count, 17001, "gb200", 4, "nvl Default=YES"),
            ("h[1-2]", 2, 16001, "h100", 8, "hgx"),
        ):
            lines += [
                f"NodeName={names} NodeAddr={','.join(['127.0.0.1'] * total)} Port=[{port}-{port + total - 1}] "
                f"CoresPerSocket={16 // threads} ThreadsPerCore={threads} CPUs=16 RealMemory=64000 "
                f"Gres=gpu:{kind}:{gpus}{',shard:32,tmp:100G' * (gpus == 8)} Features={kind}",
                f"PartitionName={partition} Nodes={names} MaxTime=INFINITE",
            ]
            gres.append(f"NodeName={names} Name=gpu Type={kind} File=/lab/gpu/g[0-{gpus - 1}]")
        lines += ["NodeName=c1 NodeAddr=127.0.0.1 Port=16003 CPUs=16 RealMemory=64000", "PartitionName=cpu Nodes=c1"]
        gres += ["NodeName=h[1-2] Name=shard Count=32", "NodeName=h[1-2] Name=tmp Count=100G Flags=CountOnly"]
        if planner:
            write_site_files(etc)
            lines.append(INCLUDE.strip())
        racks = [f"BlockName={name} Nodes={','.join(nodes)}" for name, nodes in self.blocks.items()]
        for name, text in {
            "slurm.conf": lines,
            "gres.conf": gres,
            "cgroup.conf": ["CgroupPlugin=disabled"],
            "topology.conf": [*racks, f"BlockSizes={block_sizes}"],
        }.items():
            (etc / name).write_text("\n".join(text) + "\n")
        if accounting:
            (etc / "slurmdbd.conf").write_text(SLURMDBD_CONF)
            (etc / "slurmdbd.conf").chmod(0o600)
        (self.folder / "boot.sh").write_text(BOOT)
        (self.folder / "epilog.sh").write_text(
            "#!/bin/sh\n/bin/sleep 1\nwhile [ -e /run/slow-epilog ]; do /bin/sleep .1; done\n"
        )
        (self.folder / "epilog.sh").chmod(0o755)
        (self.folder / "out").mkdir()
        (self.folder / "out").chmod(0o1777)

    def __enter__(self):
        isolate = f"unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc={ROOT}/proc"
        log = self.folder / "log/boot.log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [*isolate.split(), "bash", "-ec", ENTER, "lab", ROOT, self.folder],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            until(lambda: (self.folder / "ready").exists() or self._process.poll() is not None, 180)
            assert self._process.poll() is None, log.read_text()
        except BaseException:
            self.__exit__()
            raise
        (init,) = psutil.Process(self._process.pid).children()
        self.prefix = ["nsenter", "-t", str(init.pid), "-n", "-m", "-u", "-i", "-p", "-r", "-w"]
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        # `hand-back` leaves a process that would wait an hour for this Slurm to answer.
        for process in psutil.process_iter(["cmdline"]):
            if (process.info["cmdline"] or [])[-3:] == ["--follow", "--prefix", shlex.join(self.prefix)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def call(self, command, *, user=None):
        return subprocess.run(self._words(command, user), capture_output=True, text=True, env=ENVIRONMENT)

    def spawn(self, command, log):
        """A command of alice's that goes on, such as `salloc`."""
        with open(log, "w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            return subprocess.Popen(self._words(command, "alice"), **streams, env=ENVIRONMENT)

    def _words(self, command, user):
        become = ["setpriv", "--reuid", user, "--regid", user, "--clear-groups"] if user else []
        return [*self.prefix, *become, *shlex.split(command)]

    def plug_in(self, installed=True):
        """Add the site files to slurm.conf, or take them out."""
        write_site_files(self.folder / "etc")
        conf = self.folder / "etc/slurm.conf"
        conf.write_text(conf.read_text().replace(INCLUDE, "") + INCLUDE * installed)
        self.run("scontrol reconfigure")

    @contextmanager
    def without_database(self):
        self.run("sacctmgr -i shutdown")
        until(lambda: self.call("sacctmgr -n show cluster").returncode)
        try:
            yield
        finally:
            until(lambda: self.call("sh -c 'grep -qx slurmdbd /proc/*/comm'").returncode)
            self.run("env LD_LIBRARY_PATH=/opt/mariadb-client slurmdbd")
            until(lambda: not self.call("sacctmgr -n show cluster").returncode)

    def run(self, command, *, user=None):
        done = self.call(command, user=user)
        assert done.returncode == 0, f"{command}: {done.stderr}{done.stdout}"
        return done.stdout.strip()

    @contextmanager
    def changed(self, what, **settings):
        """Each setting has its value inside the block, and then the one to go back to."""
        for name, (value, _) in settings.items():
            self.run(f"scontrol update {what} {name}={value}")
        try:
            yield
        finally:
            for name, (_, usual) in settings.items():
                self.run(f"scontrol update {what} {name}={usual}")

    def submit(self, options, script="sleep 600"):
        return self.run(f"sbatch --parsable -o /dev/null {options} --wrap {shlex.quote(script)}", user="alice")

    def job(self, job_id):
        """Slurm's own account of a job, read without the adapter's code."""
        records = json.loads(self.run(f"scontrol --json show job {job_id}"))["jobs"]
        task = {"set": True, "infinite": False, "number": int(job_id.partition("_")[2] or 0)}
        fields = next((record for record in records if record["array_task_id"] == task), None)
        fields = fields or next((record for record in records if str(record["job_id"]) == job_id), records[0])
        return fields | {"state": "+".join(fields["job_state"])}

    def state(self, job_id):
        return self.job(job_id)["state"]

    def nodes(self, job_id):
        job = self.job(job_id)
        return expand_hosts(job["nodes"]) if job["state"] == "RUNNING" else []

    def racks(self, job_id):
        """How many nodes a job has in each block that it uses, fewest first."""
        nodes = set(self.nodes(job_id))
        return sorted(count for block in self.blocks.values() if (count := len(nodes.intersection(block))))

    def clear(self):
        """No job or reservation is left, and every node is idle."""
        self.run("scancel --user=alice")
        until(lambda: not self.run("squeue -h"))
        for name in re.findall(r"ReservationName=(\S+)", self.run("scontrol show reservations")):
            self.run(f"scontrol delete ReservationName={name}")
        if closed := self.run("sinfo -hN -t drain,down -o %N").split():
            self.run(f"scontrol update NodeName={','.join(closed)} State=RESUME")
        until(lambda: set(self.run("sinfo -hN -o %T").split()) == {"idle"})
