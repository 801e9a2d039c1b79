#!/usr/bin/env bash
# The wheel, an install from git and a clone without symbolic links must each plan a bundled example.
set -euo pipefail
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

uv build --quiet --out-dir "$scratch/dist"
uv export --quiet --frozen --no-dev --no-emit-project --no-hashes >"$scratch/locked.txt"
cd "$scratch"
# A user's own modules of these names must not get in the way.
echo 'raise SystemExit("imported a stranger")' | tee models.py api.py planner.py scenarios.py >/dev/null

for source in dist/*.whl "git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"; do
    uv venv --quiet --clear venv
    uv pip install --quiet --python venv --constraint locked.txt "$source"
    PYTHONPATH=. venv/bin/gpuplan solve nvl72-racks --work-limit 1 --json >plan.json
    grep -q '"optimal"' plan.json
    venv/bin/gpuplan verify nvl72-racks plan.json
done

# The README's first command, on a clone as Git makes it on Windows. It installs no test tools.
git clone --quiet --config core.symlinks=false "$checkout" clone
cd clone
uv run --quiet --locked --no-dev gpuplan solve lab-1024 --work-limit 1 --json | grep '"optimal"' >/dev/null
if uv pip list --quiet --python .venv | grep -E '^(playwright|pytest|mypy|ruff) '; then
    echo "Running gpuplan installed test tools." >&2
    exit 1
fi
