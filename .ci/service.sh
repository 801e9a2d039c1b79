# Sourced by .ci/run. Debian's PostgreSQL, Chromium and sqlite3, for the service's tests, which start and stop them.

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || ! hash chromium sqlite3 2>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        postgresql chromium fonts-liberation sqlite3
fi

GPUPLAN_TEST_POSTGRES=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
GPUPLAN_TEST_CHROMIUM=$(command -v chromium)
export GPUPLAN_TEST_POSTGRES GPUPLAN_TEST_CHROMIUM
