# Sourced by .ci/run. Debian's PostgreSQL and Chromium, for the service's tests; the tests start and stop both.

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || ! command -v chromium >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql chromium fonts-liberation
fi

GPUPLAN_TEST_POSTGRES=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
GPUPLAN_TEST_CHROMIUM=$(command -v chromium)
export GPUPLAN_TEST_POSTGRES GPUPLAN_TEST_CHROMIUM
