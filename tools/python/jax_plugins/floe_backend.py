"""JAX imports this whenever it starts a backend, so Floe is loaded only if `JAX_PLATFORMS` names it."""

import jax


def initialize() -> None:
    platforms = str(jax.config.values["jax_platforms"] or "").split(",")
    if "floe" not in platforms:
        return
    # JAX gives a callback its arguments as arrays on the CPU.
    if "cpu" not in platforms:
        jax.config.update("jax_platforms", ",".join([*platforms, "cpu"]))

    from floe import _jax, _trace

    _jax.register_plugin()
    _trace.report_at_exit_if_asked()
