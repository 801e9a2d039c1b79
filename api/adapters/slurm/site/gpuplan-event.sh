#!/bin/sh
# gpuplan: tell the adapter that a job has ended. Slurm runs this as EpilogSlurmctld.
echo 2>/dev/null >>/run/gpuplan-events
exit 0
