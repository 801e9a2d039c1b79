"""Rehearse a site's switch to gpuplan and back, beside the same site under Slurm alone. Fails if it costs any work.

As root: `source .ci/slurm.sh && uv run python -m tests.tools.slurm_rehearsal`.
Slurm has its default timings and an epilog.
"""

import random
import shlex
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import click

from gpuplan.api.adapters.slurm.read import tres
from tests.service.servers import GPUPLAN, environment, free_ports, serve
from tests.slurm.lab import ROOT, Lab, until
from tests.tools.rehearsing import charged_seconds, conclude, print_harm

TEAMS = ("large", "middle", "small")
FAILING = "n3"
SECONDS_BETWEEN_ARRIVALS = 36
LONGEST_DRAIN = 1800
GPU_ASKS = ("--gpus=1", "--gpus=2 -c4", "--gres=gpu:4 -c12", "-N2 --gres=gpu:4", "-N1-3 --gres=gpu:4", "--exclusive")
KINDS = {"batch": 5, "array": 1, "chain": 3, "cpu": 3, "interactive": 2}


class Work(NamedTuple):
    at: float
    name: str
    options: str
    seconds: int
    tasks: int = 0
    after: str = ""
    interactive: bool = False
    warned_exit: int = 0


def workload(seed, seconds):
    rng, at, works = random.Random(seed), 0.0, []
    while (at := at + rng.expovariate(1 / SECONDS_BETWEEN_ARRIVALS)) < seconds:
        (kind,), name = rng.choices(list(KINDS), list(KINDS.values())), f"w{len(works)}"
        team = f"-A {rng.choice(TEAMS)} -t 15"

        def gpu_job(name, at=at, team=team, **more):
            # Half give up their protection soon, so that some are preempted.
            terms = rng.choice(["", "--comment min_runtime=20s --signal=B:USR1@30"])
            options = f"{team} {rng.choice(GPU_ASKS)} {terms}"
            return Work(at, name, options, rng.randint(40, 160), warned_exit=rng.choice([0, 143]), **more)

        if kind == "batch":
            works.append(gpu_job(name))
        elif kind == "array":
            works.append(Work(at, name, f"{team} --gpus=1", 60, tasks=6))
            works.append(Work(at, f"{name}b", f"{team} -p cpu", 5, after=name))
        elif kind == "chain":
            works += [gpu_job(name), gpu_job(f"{name}b", after=name), Work(at, f"{name}c", team, 5, after=f"{name}b")]
        elif kind == "cpu":
            works.append(Work(at, name, f"{team} -c4", rng.randint(30, 90), tasks=12))
        else:
            # It could not outlive its node under any scheduler.
            works.append(Work(at, name, f"{team} --gpus=2 -x {FAILING}", rng.randint(40, 160), interactive=True))
    return works


def script(work):
    say = f"echo {{}} {work.name}_${{{{SLURM_ARRAY_TASK_ID:-0}}}} $(date +%s.%N) >>/lab/out/diary"
    began, done = map(say.format, ("began", "done"))
    return f"trap 'exit {work.warned_exit}' USR1; {began}; sleep {work.seconds} & wait $! && {done}"


class Site:
    """One Slurm, with what happens to it whoever schedules."""

    def __init__(self, lab):
        self.lab, self.ids, self.sessions = lab, {}, []
        lab.run(f"sacctmgr -i add account {','.join(TEAMS)}")
        lab.run(f"sacctmgr -i add user alice account={','.join(TEAMS)}")

    def events(self):
        """Each at its part of the run."""
        nodes = [(at, self.fail_a_node) for at in (0.3, 0.76)] + [(at, self.mend_the_node) for at in (0.35, 0.81)]
        return [*nodes, (0.42, self.restart_the_controller)]

    def submit(self, work):
        options = f"-J {work.name} {work.options}"
        options += f" --array=0-{work.tasks - 1}" if work.tasks else ""
        options += f" --dependency=afterok:{self.ids[work.after]}" if work.after else ""
        if work.interactive:
            command = f"salloc {options} sh -c {shlex.quote(script(work))}"
            self.sessions.append(self.lab.spawn(command, self.lab.folder / f"log/{work.name}.terminal"))
        else:
            self.ids[work.name] = self.lab.submit(options, script(work))

    def fail_a_node(self):
        self.lab.run(f"scontrol update NodeName={FAILING} State=DOWN Reason=rehearsal")

    def mend_the_node(self):
        self.lab.run(f"scontrol update NodeName={FAILING} State=RESUME")

    def restart_the_controller(self):
        self.lab.run("scontrol shutdown slurmctld")
        time.sleep(15)
        self.lab.run("slurmctld")
        until(lambda: not self.lab.call("squeue").returncode)

    def play(self, works, seconds):
        steps = [(part * seconds, event) for part, event in self.events()]
        steps += [(work.at, lambda work=work: self.submit(work)) for work in works]
        began = time.monotonic()
        for at, step in sorted(steps, key=lambda step: step[0]):
            time.sleep(max(began + at - time.monotonic(), 0))
            step()
        while self.lab.run("squeue -h") and time.monotonic() < began + seconds + LONGEST_DRAIN:
            time.sleep(5)
        # The accounting lags a little behind.
        time.sleep(10)

    def runs(self):
        fields = "JobID,JobName,State,Submit,Start,End,AllocTRES"
        rows = self.lab.run(f"env SLURM_TIME_FORMAT=%s sacct -aXDPn -S now-1day -o {fields}")
        return [row.split("|") for row in rows.splitlines()]

    def harm(self, works):
        """The names of the jobs that came to each kind of harm."""
        times = {}
        for what, task, at in map(str.split, (self.lab.folder / "out/diary").read_text().splitlines()):
            times.setdefault((what, task), float(at))
        tasks = {work.name: [f"{work.name}_{task}" for task in range(work.tasks or 1)] for work in works}
        done = {name: max(times.get(("done", task), float("inf")) for task in own) for name, own in tasks.items()}
        last_states = {job: (name, state) for job, name, state, *_ in self.runs()}
        began = {work: times.get(("began", f"{work.name}_0"), float("inf")) for work in works if work.after}
        return {
            "failed": {name for name, state in last_states.values() if state != "COMPLETED"},
            "lost": {name for name, at in done.items() if at == float("inf")},
            "ran before its dependency": {work.name for work, at in began.items() if at < done[work.after]},
            "left in the queue": set(self.lab.run("squeue -h -o %j").split()),
        }


class SwitchingSite(Site):
    """It follows the manual: switches on, allows preemption later, and goes back."""

    def __init__(self, lab, server, stack):
        super().__init__(lab)
        self.server, self.stack, self.processes = server, stack, {}
        self.config = lab.folder / "etc/slurm.yml"
        self.on_at = self.back_at = 0

    def events(self):
        ours = {
            0.1: self.switch_on,
            0.2: self.allow_preemption,
            0.48: self.server.process.kill,
            0.51: self.server.start,
            0.56: lambda: self.processes["run"].kill(),
            0.6: self.restart_the_adapter_without_the_database,
            0.75: self.go_back,
        }
        return [*super().events(), *ours.items()]

    def command(self, name, *options):
        log = self.stack.enter_context((self.lab.folder / f"log/gpuplan-{name}.log").open("a"))
        words = [*GPUPLAN, "slurm", name, *options, "--prefix", shlex.join(self.lab.prefix)]
        self.processes[name] = process = subprocess.Popen(words, env=environment(), stdout=log, stderr=log)
        self.stack.callback(process.kill)
        return process

    def start_the_adapter(self):
        self.command("run", "--apply", "--min-runtime", "4h", "--config", self.config, "--service", self.server.url)

    def stop(self, name):
        self.processes[name].terminate()
        self.processes[name].wait()

    def switch_on(self):
        self.lab.plug_in()
        self.on_at = time.time()
        self.start_the_adapter()
        self.command("watchdog")

    def allow_preemption(self):
        self.config.write_text(self.config.read_text().rpartition("policy")[0])
        self.stop("run")
        self.start_the_adapter()

    def restart_the_adapter_without_the_database(self):
        self.processes["run"].wait()
        with self.lab.without_database():
            self.start_the_adapter()
            time.sleep(20)

    def go_back(self):
        self.stop("watchdog")
        self.stop("run")
        self.back_at = time.time()
        self.config.unlink()
        self.lab.plug_in(installed=False)
        assert self.command("hand-back").wait() == 0

    def gpu_seconds(self):
        """Of the jobs that came while gpuplan was on, until it went: by sacct, and in the ledger."""
        runs, held = self.runs(), 0
        before = {job.partition("_")[0] for job, _, _, submit, *_ in runs if int(submit) < int(self.on_at)}
        for job, _, _, _, start, end, allocated in runs:
            if job.partition("_")[0] not in before and start.isdecimal() and end.isdecimal():
                held += tres.gpus(allocated) * max(min(int(end), self.back_at) - int(start), 0)
        return held, charged_seconds(self.server, "slurm")


@click.command(help=__doc__)
@click.option("--minutes", default=60, show_default=True, help="Jobs come in the first nine tenths of them.")
@click.option("--seed", default=1, show_default=True)
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A new folder for the logs.")
def main(minutes, seed, keep):
    if not ROOT:
        raise click.UsageError("source .ci/slurm.sh first, as root")
    works = workload(seed, minutes * 60 * 0.9)
    (port,) = free_ports(1)
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        folder = Path(keep or stack.enter_context(tempfile.TemporaryDirectory()))
        shape = {"blocks": 2, "size": 4, "block_sizes": 4, "accounting": True, "planner": False, "quick": False}
        alone, switching = (stack.enter_context(Lab(folder / name, **shape)) for name in ("alone", "switching"))
        sites = Site(alone), SwitchingSite(switching, stack.enter_context(serve(folder, "--port", port)), stack)
        list(pool.map(lambda site: site.play(works, minutes * 60), sites))
        theirs, ours = (site.harm(works) for site in sites)
        states = [Counter(state for _, _, state, *_ in site.runs()) for site in sites]
        held, charged = sites[1].gpu_seconds()
    click.echo("| | Slurm alone | with gpuplan |\n| --- | ---: | ---: |")
    for state in sorted(states[0] | states[1]):
        click.echo(f"| runs that ended as {state} | {states[0][state]} | {states[1][state]} |")
    print_harm(theirs, ours)
    conclude(theirs, ours, held, charged, "by sacct")


if __name__ == "__main__":
    main()
