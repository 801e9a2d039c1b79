# The adapter's --config. Put it in /etc/gpuplan.
# Nobody is stopped to make room. Take the next line out, and restart the adapter, when your users are ready for that.
policy: {reclaim: false}
