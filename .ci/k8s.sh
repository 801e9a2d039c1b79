# Sourced by .ci/run: installs the Kubernetes control plane that tests/k8s starts on loopback.
export GPUPLAN_K8S_BIN=/var/tmp/gpuplan-ci/kubernetes/bin
if [ ! -x "$GPUPLAN_K8S_BIN/kube-apiserver" ]; then
    command -v micromamba >/dev/null || { echo "The Kubernetes tests need micromamba on the PATH." >&2; exit 1; }
    micromamba create --yes --quiet --prefix "${GPUPLAN_K8S_BIN%/bin}" --override-channels --channel conda-forge \
        kubernetes-server=1.34 kubernetes-client=1.34 etcd
fi
command -v openssl >/dev/null || { apt-get update -qq && apt-get install -y -qq openssl; }
