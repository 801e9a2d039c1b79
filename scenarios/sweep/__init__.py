"""Many runs: a grid of settings, spread over Dask, with every finished run kept."""
