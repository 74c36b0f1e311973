"""The benchmark that `./dev bench` runs."""
