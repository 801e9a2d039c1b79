#!/bin/sh
# gpuplan: Slurm runs this as EpilogSlurmctld, and until it has ended no other job sees this one as finished.
# It requeues a job that exits during its notice, and then wakes the adapter.

# Slurm gives it no PATH. Add the folder of Slurm's commands if they are elsewhere.
PATH=/usr/bin:/bin:/usr/local/bin:/opt/slurm/bin

job=${SLURM_HET_JOB_ID:-$SLURM_JOB_ID}
[ "${SLURM_ARRAY_TASK_ID:-4294967294}" = 4294967294 ] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

exited_when_warned() {
    stamp=$(squeue --noheader --all --states=all --jobs="$job" --Format=Admin_Comment:0)
    stamp=${stamp##* gpuplan=}
    case $stamp in
        *'"requeue":false'*) return 1 ;;
        *'"phase":"running"'*'"stop_at":"'* | *'"notified_at":'*'"stop_at":"'*) stop_at=${stamp#*\"stop_at\":\"} ;;
        *) return 1 ;;
    esac
    # One that ran on for over a minute past its stop was not stopped after all.
    [ "$(date +%s)" -le $(($(date +%s --date="${stop_at%%\"*}") + 60)) ] &&
        squeue --json --all --states=all --jobs="$job" | tr -d ' \n' | grep -Eq '"job_state":\[?"(COMPLETED|FAILED)"'
}

if exited_when_warned; then
    scontrol requeuehold "$job"
fi
echo 2>/dev/null >>/run/gpuplan-events
exit 0
